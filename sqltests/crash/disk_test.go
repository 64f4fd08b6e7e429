package crash

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// image is the contents of a lake's files by their paths. A folder's path ends in a slash.
type image map[string]string

func (m image) digest() [sha256.Size]byte {
	var all []byte
	for _, path := range slices.Sorted(maps.Keys(m)) {
		all = fmt.Appendf(all, "%q %d %s", path, len(m[path]), m[path])
	}
	return sha256.Sum256(all)
}

// lay writes the image into a new folder.
func (m image) lay(t *testing.T) (root string) {
	t.Helper()
	root = t.TempDir()
	for _, path := range slices.Sorted(maps.Keys(m)) {
		if strings.HasSuffix(path, "/") {
			require.NoError(t, os.Mkdir(filepath.Join(root, path), 0o700))
		} else {
			require.NoError(t, os.WriteFile(filepath.Join(root, path), []byte(m[path]), 0o600))
		}
	}
	return root
}

// loss is what a crash takes of all that was not synced.
type loss string

const (
	losesNothing loss = "a kill"
	losesBytes   loss = "a crash that keeps unsynced names but not their bytes"
	losesAll     loss = "a crash that keeps only what was synced"
)

// disk follows the syncs of a real folder. Like POSIX, it promises only this: a file's sync keeps its
// bytes, a folder's sync keeps its names, and a rename is atomic.
type disk struct {
	t    *testing.T
	root string
	lock sync.Mutex
	// inodes holds all that have been seen.
	inodes map[uint64]*inode
}

// inode is a file or a folder as of its last sync.
type inode struct {
	// handle keeps the number from being given to another.
	handle *os.File
	bytes  string
	// names is nil for a file.
	names map[string]*inode
}

// newDisk takes all that the folder holds as synced. The disk must be closed.
func newDisk(t *testing.T, root string) *disk {
	t.Helper()
	d := &disk{t: t, root: root, inodes: map[uint64]*inode{}}
	require.NoError(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		d.sync(path)
		return err
	}))
	return d
}

func (d *disk) close() {
	for _, node := range d.inodes {
		assert.NoError(d.t, node.handle.Close())
	}
}

// find returns nil for a path that another goroutine has just removed.
func (d *disk) find(path string) *inode {
	handle, err := os.Open(path)
	if err != nil {
		return nil
	}
	info, err := handle.Stat()
	assert.NoError(d.t, err)
	number := info.Sys().(*syscall.Stat_t).Ino
	if known := d.inodes[number]; known != nil {
		assert.NoError(d.t, handle.Close())
		return known
	}
	if d.inodes[number] = (&inode{handle: handle}); info.IsDir() {
		d.inodes[number].names = map[string]*inode{}
	}
	return d.inodes[number]
}

func (d *disk) list(folder string) map[string]*inode {
	entries, err := os.ReadDir(folder)
	assert.NoError(d.t, err)
	names := map[string]*inode{}
	for _, entry := range entries {
		if node := d.find(filepath.Join(folder, entry.Name())); node != nil {
			names[entry.Name()] = node
		}
	}
	return names
}

func (d *disk) read(path string) string {
	data, err := os.ReadFile(path)
	if !os.IsNotExist(err) {
		assert.NoError(d.t, err)
	}
	return string(data)
}

func (d *disk) sync(path string) {
	d.lock.Lock()
	defer d.lock.Unlock()
	node := d.find(path)
	if node.names == nil {
		node.bytes = d.read(path)
		return
	}
	names := d.list(path)
	for _, child := range names {
		if child.names == nil {
			continue
		}
		for _, other := range d.inodes { // a folder that was moved here has left its earlier place
			maps.DeleteFunc(other.names, func(_ string, n *inode) bool { return n == child })
		}
	}
	node.names = names
}

// after returns what a crash would leave now.
func (d *disk) after(crash loss) image {
	d.lock.Lock()
	defer d.lock.Unlock()
	left := image{}
	var walk func(folder string, node *inode)
	walk = func(folder string, node *inode) {
		names := node.names
		if crash != losesAll {
			names = d.list(filepath.Join(d.root, folder))
		}
		for name, child := range names {
			switch path := folder + name; {
			case child.names != nil:
				left[path+"/"] = ""
				walk(path+"/", child)
			case crash == losesNothing:
				left[path] = d.read(filepath.Join(d.root, path))
			default:
				left[path] = child.bytes
			}
		}
	}
	walk("", d.find(d.root))
	return left
}
