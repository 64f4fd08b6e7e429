package store

import (
	"os"
	"slices"
	"sync/atomic"
)

// Absence tells with one system call that a local lake's root still has none of some names. It serves one store, and may be shared.
type Absence struct {
	Names []string
	// root is the identity with which the root lacked them.
	root atomic.Pointer[Identity]
	// isOver is set once asking has turned out to be of no use.
	isOver atomic.Bool
}

// Holds may be false although the names are missing.
func (a *Absence) Holds(s Store) bool {
	local, isLocal := route(s, "").(*Local)
	if !isLocal || a.isOver.Load() {
		return false
	}
	root, exists, _ := local.find("")
	if known := a.root.Load(); known != nil && *known == root {
		return true
	} else if !exists || !settled(root) {
		return false
	} else if !stampsFolders(local.root) || slices.ContainsFunc(a.Names, local.mayHave) {
		a.isOver.Store(true)
		return false
	}
	a.root.Store(new(root))
	return true
}

// mayHave also holds for a link that leads nowhere yet.
func (l *Local) mayHave(name string) bool {
	_, err := os.Lstat(l.locationOf(name))
	return !missing(err)
}
