package columnar

// A memo holds at most memoEntries keys of up to memoKeyBytes. That is eleven years of dates.
const (
	memoEntries  = 4096
	memoKeyBytes = 64
)

// Memo remembers what a pure function gave for the bytes of its argument, since a column of dates or
// categories repeats a few values over and over. One goroutine may use it at a time.
type Memo[V any] struct {
	known        map[string]V
	hits, misses int
}

// Pays reports whether the memo is still worth asking. It is not once it has seen that values rarely repeat.
func (m *Memo[V]) Pays() bool { return m.misses < 2*memoEntries || m.hits > m.misses/4 }

// Get returns what was put under a key.
func (m *Memo[V]) Get(key []byte) (V, bool) {
	value, found := m.known[string(key)]
	if found {
		m.hits++
	} else {
		m.misses++
	}
	return value, found
}

// Put remembers a value if there is room. It copies the key.
func (m *Memo[V]) Put(key []byte, value V) {
	if m.known == nil {
		m.known = map[string]V{}
	}
	if len(m.known) < memoEntries && len(key) <= memoKeyBytes {
		m.known[string(key)] = value
	}
}
