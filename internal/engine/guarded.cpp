// A vector's strings and lists count against DuckDB's memory limit, and at that limit its C interface
// throws. An exception that reached a frame of Go's would end the process, so these calls catch it.

#include <cstdint>

extern "C" {

void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t row, const char *data, uint64_t size);
int duckdb_list_vector_reserve(void *vector, uint64_t items);
int duckdb_list_vector_set_size(void *vector, uint64_t items);

bool engineAssignString(void *vector, uint64_t row, const char *data, uint64_t size) noexcept try {
	duckdb_unsafe_vector_assign_string_element_len(vector, row, data, size);
	return true;
} catch (...) {
	return false;
}

bool engineResizeList(void *vector, uint64_t items) noexcept try {
	return duckdb_list_vector_reserve(vector, items) == 0 && duckdb_list_vector_set_size(vector, items) == 0;
} catch (...) {
	return false;
}
}
