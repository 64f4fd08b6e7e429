package tabledef

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// hiveNames holds the plain types that Hive and Spark spell differently, by Spark's name.
var hiveNames = map[string]string{"byte": "tinyint", "short": "smallint", "integer": "int", "long": "bigint", "timestamp_ntz": "timestamp"}

// sparkNames gives Spark's name for every spelling of a type without arguments.
var sparkNames = map[string]string{
	"boolean": "boolean", "byte": "byte", "tinyint": "byte", "short": "short", "smallint": "short", "integer": "integer", "int": "integer",
	"long": "long", "bigint": "long", "float": "float", "real": "float", "double": "double", "double precision": "double",
	"string": "string", "binary": "binary", "date": "date", "timestamp": "timestamp", "timestamp_ltz": "timestamp",
	"timestamp with local time zone": "timestamp", "timestamp_ntz": "timestamp_ntz", "void": "void", "null": "void", "variant": "variant",
}

// Hive returns the type as a metastore spells it. Hive has one timestamp for both of Spark's.
func (t DataType) Hive() string {
	switch t.Name {
	case "array":
		return "array<" + t.Element.Hive() + ">"
	case "map":
		return "map<" + t.Key.Hive() + "," + t.Element.Hive() + ">"
	case "struct":
		members := make([]string, len(t.Fields))
		for i, field := range t.Fields {
			name := field.Name
			if name == "" || strings.ContainsAny(name, hivePunctuation) || strings.TrimSpace(name) != name {
				name = "`" + strings.ReplaceAll(name, "`", "``") + "`"
			}
			members[i] = name + ":" + field.Type.Hive()
		}
		return "struct<" + strings.Join(members, ",") + ">"
	}
	return cmp.Or(hiveNames[t.Name], t.Name)
}

// Decimal returns the precision and scale of a decimal type.
func (t DataType) Decimal() (precision, scale int, isDecimal bool) {
	_, err := fmt.Sscanf(t.Name, "decimal(%d,%d)", &precision, &scale)
	return precision, scale, err == nil
}

// ParseHiveType reads a type such as "map<string,array<bigint>>". It takes Spark's names too, in any case.
func ParseHiveType(text string) (DataType, error) {
	p := hiveParser{rest: text}
	t := p.dataType(0)
	if p.err == nil && strings.TrimSpace(p.rest) != "" {
		p.failf("unexpected %.20q", p.rest)
	}
	if p.err != nil {
		return DataType{}, fmt.Errorf("type %.100q: %w", text, p.err)
	}
	return t, nil
}

const hivePunctuation = "<>(),:`"

// hiveParser reads nothing more after its first error.
type hiveParser struct {
	rest string
	err  error
}

func (p *hiveParser) failf(format string, arguments ...any) {
	if p.rest = ""; p.err == nil {
		p.err = fmt.Errorf(format, arguments...)
	}
}

func (p *hiveParser) accept(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), mark)
	return found
}

func (p *hiveParser) expect(mark string) {
	if !p.accept(mark) {
		p.failf("%q is missing", mark)
	}
}

// word returns all up to the next punctuation.
func (p *hiveParser) word() string {
	end := strings.IndexAny(p.rest, hivePunctuation)
	if end < 0 {
		end = len(p.rest)
	}
	word := strings.TrimSpace(p.rest[:end])
	p.rest = p.rest[end:]
	return word
}

func (p *hiveParser) memberName() string {
	if !p.accept("`") {
		return p.word()
	}
	var name strings.Builder
	for {
		part, rest, isClosed := strings.Cut(p.rest, "`")
		if name.WriteString(part); !isClosed {
			p.failf("a quoted name does not end")
			return ""
		}
		var isDoubled bool
		if p.rest, isDoubled = strings.CutPrefix(rest, "`"); !isDoubled {
			return name.String()
		}
		name.WriteByte('`')
	}
}

func (p *hiveParser) number(least, most int) int {
	word := p.word()
	n, err := strconv.Atoi(word)
	if err != nil || n < least || n > most {
		p.failf("%.20q is not a number from %d to %d", word, least, most)
	}
	return n
}

func (p *hiveParser) dataType(depth int) (t DataType) {
	if depth > maxTypeDepth {
		p.failf("%w", errTooDeep)
	}
	switch t.Name = strings.ToLower(p.word()); t.Name {
	case "array", "map":
		if p.expect("<"); t.Name == "map" {
			t.Key = new(p.dataType(depth + 1))
			p.expect(",")
		}
		t.Element = new(p.dataType(depth + 1))
		p.expect(">")
	case "struct":
		for p.expect("<"); p.err == nil && !p.accept(">"); {
			if t.Fields != nil {
				p.expect(",")
			}
			name := p.memberName()
			p.expect(":")
			t.Fields = append(t.Fields, Field{Name: name, Type: p.dataType(depth + 1)})
		}
	case "decimal", "numeric":
		t.Name = p.decimal()
	case "char", "varchar":
		const maxLength = 1<<31 - 1
		p.expect("(")
		t.Name = fmt.Sprintf("%s(%d)", t.Name, p.number(0, maxLength))
		p.expect(")")
	default:
		if sparkNames[t.Name] == "" {
			p.failf("unknown type %.40q", t.Name)
		}
		t.Name = sparkNames[t.Name]
	}
	return t
}

func (p *hiveParser) decimal() string {
	const defaultPrecision, maxPrecision = 10, 38
	precision, scale := defaultPrecision, 0
	if p.accept("(") {
		if precision = p.number(1, maxPrecision); p.accept(",") {
			scale = p.number(0, precision)
		}
		p.expect(")")
	}
	return fmt.Sprintf("decimal(%d,%d)", precision, scale)
}
