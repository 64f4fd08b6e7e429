// Package pb holds the protobuf messages of Lance files and tables. The field numbers are Lance's;
// the messages name only what this module reads or writes. Run `make generate` after a change.
package pb

//go:generate protoc --go_out=. --go_opt=paths=source_relative file.proto array_encoding.proto page_layout.proto table.proto
