package store

import (
	"io"
	"os"
	"sync"
)

const scratchName = "a temporary file"

// Scratch is a file of this machine for data that does not fit in memory. It has no name, so not
// even a crash leaves it behind. Its methods may run concurrently.
type Scratch struct {
	file *os.File
	lock sync.Mutex
}

// NewScratch makes one inside a folder, or for "" in the system's place for temporary files. It must be closed.
func NewScratch(inside string) (*Scratch, error) {
	file, err := os.CreateTemp(inside, "lancegate-scratch-")
	if err != nil {
		return nil, failure("create", scratchName, err)
	} else if err := os.Remove(file.Name()); err != nil {
		_ = file.Close()
		return nil, failure("create", scratchName, err)
	}
	return &Scratch{file: file}, nil
}

// Append adds what write writes, and returns where that lies.
func (s *Scratch) Append(write func(io.Writer) error) (Extent, error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	start, err := s.file.Seek(0, io.SeekCurrent)
	end := start
	if err == nil {
		err = write(s.file)
	}
	if err == nil {
		end, err = s.file.Seek(0, io.SeekCurrent)
	}
	if err != nil {
		return Extent{}, failure("write", scratchName, err)
	}
	return Extent{Offset: start, Size: end - start}, nil
}

// Reader reads what one Append added.
func (s *Scratch) Reader(extent Extent) io.Reader {
	return io.NewSectionReader(s.file, extent.Offset, extent.Size)
}

// Discard gives back the space of what one Append added, where the system can. That also spares writing it to disk.
func (s *Scratch) Discard(extent Extent) { punchHole(s.file.Fd(), extent.Offset, extent.Size) }

// Close gives the space back.
func (s *Scratch) Close() { _ = s.file.Close() }
