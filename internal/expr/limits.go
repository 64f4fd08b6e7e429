package expr

import (
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// The largest values that a function builds. PostgreSQL allows a gigabyte, but there a statement that
// runs out of memory ends only its own connection.
const (
	maxTextBytes  = 1 << 28
	maxArrayItems = 1 << 23
)

// isLarge holds for the values of which one row can have enough to fill the memory.
func isLarge(v value) bool {
	const largeBytes = 64 << 10
	items, _ := v.Ref.([]value)
	return len(v.Text)+len(items)*pgtypes.ValueOverhead >= largeBytes
}

func checkTextSize(bytes int64) error {
	if bytes > maxTextBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a computed value cannot exceed %d bytes", maxTextBytes)
	}
	return nil
}

// sizedText is for results that are at most a few times as long as an argument, and so grow only by nesting calls.
func sizedText(text string) (value, error) { return value{Text: text}, checkTextSize(int64(len(text))) }

// sizedArray counts the bytes of items that share their memory, since they no longer do once they are sent.
func sizedArray(items []value) (value, error) {
	array := pgtypes.ArrayValue(items)
	return array, checkTextSize(int64(array.Size()))
}

func checkArraySize(items int) error {
	if items > maxArrayItems {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "array size exceeds the maximum allowed (%d)", maxArrayItems)
	}
	return nil
}

// checkEvery lets a long loop, which counts its steps from 1, notice that the statement was cancelled.
func (e *Env) checkEvery(step int) error {
	if step%(1<<14) != 0 {
		return nil
	}
	return e.Context.Err()
}

// boundedText builds a string, and stops growing at the limit.
type boundedText struct {
	text strings.Builder
	err  error
}

func (b *boundedText) write(s string) { b.repeat(s, 1) }

func (b *boundedText) repeat(s string, count int64) {
	if b.err == nil && count > 0 {
		if b.err = checkTextSize(int64(b.text.Len()) + int64(len(s))*count); b.err == nil {
			b.text.WriteString(strings.Repeat(s, int(count)))
		}
	}
}

func (b *boundedText) result() (value, error) { return value{Text: b.text.String()}, b.err }

// gatherItems makes an array of all that a producer yields.
func gatherItems(produce func(yield func(value) error) error) (value, error) {
	items := []value{}
	err := produce(func(item value) error {
		items = append(items, item)
		return checkArraySize(len(items))
	})
	return pgtypes.ArrayValue(items), err
}
