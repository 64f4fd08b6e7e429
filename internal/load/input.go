package load

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"lancegate/internal/sqlerr"
)

const (
	formatCSV     = "csv"
	formatTSV     = "tsv"
	formatJSON    = "jsonl"
	formatParquet = "parquet"
	formatNpy     = "npy"
	formatFvecs   = "fvecs"

	gzipMagic = "\x1f\x8b\x08"
	zstdMagic = "\x28\xb5\x2f\xfd"
)

var (
	formats    = []string{formatCSV, formatTSV, formatJSON, formatParquet, formatNpy, formatFvecs}
	extensions = map[string]string{
		".csv": formatCSV, ".tsv": formatTSV, ".tab": formatTSV, ".jsonl": formatJSON, ".ndjson": formatJSON, ".json": formatJSON,
		".parquet": formatParquet, ".npy": formatNpy, ".fvecs": formatFvecs,
	}
)

// input is a file that can be read more than once. Each reading stops at the size that it had when opened.
type input struct {
	name, format string
	file         *os.File
	size         int64
	// read counts the bytes that the latest reading took from the file.
	read atomic.Int64
	// endReading frees the latest reading's decompressor.
	endReading func()
	// columns holds the target of each of the file's columns, or nil for one that is left out.
	columns []*column
}

func (in *input) isText() bool {
	return in.format == formatCSV || in.format == formatTSV || in.format == formatJSON
}

// isMatrix reports whether the file's rows have no names or keys.
func (in *input) isMatrix() bool { return in.format == formatNpy || in.format == formatFvecs }

func (in *input) close() {
	if in.endReading(); in.file != nil {
		_ = in.file.Close() // it was only read
	}
}

func (in *input) open(ctx context.Context, options Options) (err error) {
	if in.name == "-" {
		in.name, err = "standard input", in.copyFrom(ctx, options.Stdin, options.TempFolder)
	} else {
		err = in.openPath(ctx, options.TempFolder)
	}
	if err != nil {
		return err
	}
	stream, err := in.stream()
	if err != nil {
		return err
	}
	head, err := bufio.NewReader(stream).Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if in.format, err = findFormat(in.name, head, options.Format); err != nil {
		return err
	} else if in.format != formatParquet || in.compression() == "" {
		return nil
	} else if stream, err = in.stream(); err != nil {
		return err
	}
	return in.copyFrom(ctx, stream, options.TempFolder) // Parquet is read out of order
}

func (in *input) openPath(ctx context.Context, tempFolder string) (err error) {
	if in.file, err = os.Open(in.name); err != nil {
		return sqlerr.New(sqlerr.From(err).Code, "%v", errors.Unwrap(err))
	}
	info, err := in.file.Stat()
	if err != nil {
		return err
	} else if info.IsDir() {
		return sqlerr.New(sqlerr.WrongObjectType, "it is a folder").WithHint("Name its files, as in %s.", filepath.Join(in.name, "*.parquet"))
	} else if in.size = info.Size(); !info.Mode().IsRegular() {
		return in.copyFrom(ctx, in.file, tempFolder)
	}
	return nil
}

// copyFrom puts a temporary file with no name in the place of the input.
func (in *input) copyFrom(ctx context.Context, source io.Reader, folder string) error {
	spool, err := os.CreateTemp(folder, "lancegate-load-")
	if err != nil {
		return err
	}
	var size int64
	copied := make(chan error, 1)
	go func() {
		err := os.Remove(spool.Name())
		if err == nil {
			size, err = io.Copy(spool, struct{ io.Reader }{source}) // a plain copy stops when spool is closed
		}
		copied <- err
	}()
	select {
	case err = <-copied:
	case <-ctx.Done():
		in.endReading, err = func() {}, ctx.Err() // the copy may still use the decompressor
	}
	if err != nil {
		_ = spool.Close() // nothing of it is needed
		return err
	}
	in.close()
	in.file, in.size, in.endReading = spool, size, func() {}
	return nil
}

// findFormat trusts the flag, then a magic number, then the name, then the first character.
func findFormat(name string, head []byte, given string) (string, error) {
	name = strings.ToLower(name)
	for _, suffix := range []string{".gz", ".gzip", ".zst", ".zstd"} {
		name = strings.TrimSuffix(name, suffix)
	}
	named := extensions[filepath.Ext(name)]
	switch {
	case given != "":
		return given, nil
	case bytes.HasPrefix(head, []byte("PAR1\x15")):
		return formatParquet, nil
	case bytes.HasPrefix(head, []byte("\x93NUMPY")):
		return formatNpy, nil
	case named != formatFvecs && (bytes.HasPrefix(head, []byte("PK\x03\x04")) || bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0"))):
		return "", sqlerr.Unsupported("it is a workbook or a zip archive").WithHint("Save the sheet as CSV, or unpack the archive.")
	case named == "" && bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff[ \t\r\n"), []byte("{")):
		return formatJSON, nil
	}
	return cmp.Or(named, formatCSV), nil
}

// ReadAt counts what it reads.
func (in *input) ReadAt(into []byte, offset int64) (int, error) {
	n, err := in.file.ReadAt(into, offset)
	in.read.Add(int64(n))
	return n, err
}

// whole starts a reading of the bytes as they are stored.
func (in *input) whole() *io.SectionReader {
	in.endReading()
	in.read.Store(0)
	in.endReading = func() {}
	return io.NewSectionReader(in, 0, in.size)
}

func (in *input) compression() string {
	var head [4]byte
	n, _ := in.file.ReadAt(head[:], 0) // a failure shows again when the file is read
	for _, magic := range []string{gzipMagic, zstdMagic} {
		if strings.HasPrefix(string(head[:n]), magic) {
			return magic
		}
	}
	return ""
}

// stream starts a reading of the uncompressed bytes.
func (in *input) stream() (io.Reader, error) {
	stored := in.whole()
	switch in.compression() {
	case "":
		return stored, nil
	case zstdMagic:
		const maxWindow = 128 << 20 // the most that the zstd program takes unasked
		decoder, err := zstd.NewReader(stored, zstd.WithDecoderMaxWindow(maxWindow))
		if err == nil {
			in.endReading = decoder.Close
		}
		return decompressed{decoder}, err
	}
	decoder, err := gzip.NewReader(bufio.NewReaderSize(stored, 256<<10))
	if err != nil {
		return nil, errCompressed(err)
	}
	return decompressed{decoder}, nil
}

// decompressed gives a decompressor's errors a SQLSTATE.
type decompressed struct{ decoder io.Reader }

func (d decompressed) Read(into []byte) (int, error) {
	n, err := d.decoder.Read(into)
	if err != nil && err != io.EOF { //nolint:errorlint // a reader never wraps it
		err = errCompressed(err)
	}
	return n, err
}

func errCompressed(err error) error {
	return sqlerr.New(sqlerr.BadCopyFileFormat, "cannot decompress it: %v", err)
}
