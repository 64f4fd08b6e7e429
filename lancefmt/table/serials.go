package table

import (
	"lancegate/lancefmt/file"
)

// Serials returns, for a fragment that a draft adds to its preview, the numbers of its rows in their order. A draft
// counts the rows that it writes from 0, and a row keeps its number wherever Tidy moves it. For other fragments it returns nil.
func (f *Fragment) Serials() []file.Range {
	if files := f.message.GetFiles(); len(files) > 0 {
		return f.snapshot.serials[files[0].GetPath()]
	}
	return nil
}

func serialsByPath(fragments []stagedFragment) map[string][]file.Range {
	serials := make(map[string][]file.Range, len(fragments))
	for _, fragment := range fragments {
		serials[fragment.path()] = fragment.serials
	}
	return serials
}

// passSerials gives the numbers of the live rows of some fragments to the fragments that these rows were copied into.
func passSerials(from, to []stagedFragment) {
	for i := range to {
		to[i].serials = nil
	}
	filled := 0
	for _, source := range from {
		offset := 0
		for _, run := range source.serials {
			for serial := run.Start; serial < run.End; serial, offset = serial+1, offset+1 {
				if source.deleted != nil && source.deleted.ContainsInt(offset) {
					continue
				} else if filled == int(to[0].GetPhysicalRows()) {
					to, filled = to[1:], 0
				}
				to[0].serials, filled = extend(to[0].serials, serial, 1), filled+1
			}
		}
	}
}
