package tabledef

// Generation says how a column gets numbers from a sequence.
type Generation string

// The generations. They are part of the stored format.
const (
	Serial    Generation = "serial"
	ByDefault Generation = "by default"
	Always    Generation = "always"
)

// Sequence numbers the rows of one column.
type Sequence struct {
	Generation Generation
	// ID is random, and so tells it from that of an earlier table of the same name.
	ID    string
	Start int64
}

// SequenceName returns the name of a column's sequence, which follows those of the table and the column.
func SequenceName(table Name, column Column) Name {
	return Name{Schema: table.Schema, Table: ChooseName([]string{table.Table, column.Name}, "seq", func(string) bool { return false })}
}

// Progress says where a sequence stands.
type Progress struct {
	// Run names the stretch in which numbers only rise. Each restart begins another, with the number First.
	Run   string
	First int64
	// Last is the highest number taken in the run, or the one before First.
	Last int64
}

// IsCalled reports whether a number has been taken since the last restart.
func (p Progress) IsCalled() bool { return p.Last >= p.First }

// Counter is a sequence as one version of its table has it.
type Counter struct {
	Table  Name
	Column Column
	Progress
}

// Name returns the sequence's name.
func (c *Counter) Name() Name { return SequenceName(c.Table, c.Column) }
