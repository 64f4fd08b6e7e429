package store

import (
	"container/list"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

const (
	blockSuffix = ".block"
	// A file is counted in whole pages, as a file system stores it.
	diskPageBytes = 4 << 10
)

type blockName [sha256.Size]byte

// diskCache keeps blocks in a folder, and drops the least recently used. A file is a block followed by
// the CRC-32C of its name and bytes, so one that is torn, damaged or misplaced is only a miss, and
// nothing needs a sync. Files with other names are left alone. A nil diskCache holds nothing.
type diskCache struct {
	folder string
	limit  int64

	mutex sync.Mutex
	used  int64
	files map[blockName]*list.Element
	// order holds a blockFile for each, the most recently used first.
	order list.List
}

type blockFile struct {
	name  blockName
	bytes int64
}

func openDiskCache(folder string, limit int64) (*diskCache, error) {
	err := os.MkdirAll(folder, 0o700)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(folder)
	}
	if err != nil {
		return nil, fmt.Errorf("the cache's folder: %w", err)
	}
	var found []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	c := &diskCache{folder: folder, limit: limit, files: map[blockName]*list.Element{}}
	for _, info := range found {
		digits, isBlock := strings.CutSuffix(info.Name(), blockSuffix)
		if name, err := hex.DecodeString(digits); isBlock && err == nil && len(name) == sha256.Size {
			c.admit(blockName(name), info.Size())
		}
	}
	return c, nil
}

func (c *diskCache) path(name blockName) string {
	return filepath.Join(c.folder, hex.EncodeToString(name[:])+blockSuffix)
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func blockSum(name blockName, data []byte) uint32 {
	return crc32.Update(crc32.Checksum(name[:], castagnoli), castagnoli, data)
}

func (c *diskCache) get(name blockName, size int) ([]byte, bool) {
	if c == nil || !c.touch(name) {
		return nil, false
	}
	file, err := os.Open(c.path(name))
	if err != nil {
		return nil, false
	}
	defer func() { _ = file.Close() }()
	data, sum := make([]byte, size), make([]byte, crc32.Size)
	if _, err = io.ReadFull(file, data); err == nil {
		_, err = io.ReadFull(file, sum)
	}
	return data, err == nil && binary.LittleEndian.Uint32(sum) == blockSum(name, data)
}

// put also mends a damaged file. A full or failing disk only costs the block its place.
func (c *diskCache) put(name blockName, data []byte) {
	if c == nil {
		return
	}
	content := binary.LittleEndian.AppendUint32(slices.Clip(data), blockSum(name, data))
	err := os.WriteFile(c.path(name), content, 0o600)
	if missing(err) && os.MkdirAll(c.folder, 0o700) == nil {
		err = os.WriteFile(c.path(name), content, 0o600)
	}
	if err != nil {
		_ = os.Remove(c.path(name))
		return
	}
	c.admit(name, int64(len(content)))
}

func (c *diskCache) touch(name blockName) bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	element, found := c.files[name]
	if found {
		c.order.MoveToFront(element)
	}
	return found
}

// admit counts a file that has been written, and removes those that no longer fit.
func (c *diskCache) admit(name blockName, size int64) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if element, found := c.files[name]; found {
		c.used -= c.order.Remove(element).(blockFile).bytes
	}
	file := blockFile{name: name, bytes: (size/diskPageBytes + 1) * diskPageBytes}
	c.files[name], c.used = c.order.PushFront(file), c.used+file.bytes
	for c.used > c.limit && c.order.Len() > 0 {
		oldest := c.order.Remove(c.order.Back()).(blockFile)
		delete(c.files, oldest.name)
		c.used -= oldest.bytes
		_ = os.Remove(c.path(oldest.name))
	}
}
