package randomsql

import (
	"strings"
)

// kind is a type, by the letter that stands for it in templates.
type kind byte

const (
	integer   kind = 'i'
	numeric   kind = 'n'
	float     kind = 'f'
	text      kind = 't'
	boolean   kind = 'b'
	date      kind = 'd'
	timestamp kind = 's'
	interval  kind = 'v'
	array     kind = 'a'
	document  kind = 'j'
)

var kinds = []kind{integer, integer, integer, numeric, numeric, float, text, text, boolean, date, timestamp, interval, array, document}

// grammar holds what can be written for a kind. In a template, @ and a kind's letter stand for an
// expression of that kind, and @? for one of a kind that is drawn once for the template.
type grammar struct {
	// typeName is the type of the constants, and columnTypes those of columns.
	typeName    string
	columnTypes []string
	constants   []string
	templates   []string
	aggregates  []string
	// canonical turns equal values into the same text, for where a query may show any one of them.
	canonical []string
}

func lines(text string) []string { return strings.Split(text, " ;; ") }

// Floats are small multiples of powers of two, so that sums are exact in any order. No template can fail.
var grammars = map[kind]grammar{
	integer: {
		typeName: "int", columnTypes: []string{"int", "bigint", "smallint", "int"}, constants: lines("0 ;; 1 ;; 2 ;; 3 ;; 5 ;; -1 ;; -4 ;; 12"),
		templates: lines("@i + @i::bigint ;; @i::bigint - @i ;; @i % 100 * (@i % 100) ;; @i / nullif(@i, 0) ;; @i % 3 ;; abs(@i) ;; length(@t) ;; " +
			"cardinality(@a) ;; (@a)[@i % 4] ;; @d - @d ;; strpos(@t, 'a') ;; (@n % 1000)::int ;; (@b)::int ;; jsonb_array_length(jsonb_build_array(@?, @j))"),
		aggregates: lines("count(*) ;; count(@?) ;; sum((@i % 1000)::int) ;; min(@i) ;; max(@i)"),
	},
	numeric: {
		typeName: "numeric", columnTypes: []string{"numeric(8,2)", "numeric", "numeric(24,5)"}, constants: lines("0 ;; 1 ;; 1.0 ;; 2.50 ;; 2.5 ;; -0.125 ;; 12 ;; 999.99"),
		templates: lines("@n + @n ;; @n - @i ;; @n * @n ;; @n * 1.5 ;; @n / nullif(@n, 0) ;; @i / 3.0 ;; round(@n, 1) ;; -@n ;; abs(@n) ;; @i::numeric ;; " +
			"extract(dow FROM @d) ;; extract(epoch FROM @v) ;; ceil(@n) ;; (@n % 1000)::numeric(9,3)"),
		aggregates: lines("sum(@n) ;; avg(@n) ;; avg(@i) ;; sum(@i::bigint) ;; trim_scale(max(@n)) ;; var_samp(@i) ;; stddev_pop(@n % 100)"),
		canonical:  lines("trim_scale(@) ;; round(@, 2)"),
	},
	float: {
		typeName: "float8", columnTypes: []string{"float8", "real"}, constants: lines("0 ;; -0 ;; 0.5 ;; 1 ;; -2.25 ;; 3 ;; 12 ;; NaN"),
		templates:  lines("@f + @f::float8 ;; @f::float8 - @f ;; @f * 1.5::float8 ;; @f / 2::float8 ;; (@i % 100)::float8 ;; floor(@f) ;; -@f"),
		aggregates: lines("sum(@f::float8) + 0 ;; min(@f) + 0 ;; max(@f) + 0"),
		canonical:  lines("@ + 0"),
	},
	text: {
		typeName: "text", columnTypes: []string{"text", "varchar(20)"}, constants: lines(" ;; a ;; A ;; ab ;; a b ;; b% ;; it''s ;; longer than twelve ;; 茶"),
		templates: lines("@t || @t ;; left(@t, @i::int % 4) ;; replace(@t, 'a', 'xy') ;; @i::text ;; @n::text ;; concat(@?, '/', @t) ;; to_char(@s, 'YYYY-MM') ;; " +
			"@j ->> 'k' ;; array_to_string(@a, '-') ;; btrim(@t, 'a') ;; @t::char(3)::text"),
		aggregates: lines("min(@t) ;; max(@t)"),
	},
	boolean: {
		typeName: "bool", columnTypes: []string{"bool"}, constants: lines("true ;; false"),
		templates: lines("@? = @? ;; @? = @? ;; @? < @? ;; @? >= @? ;; @? <> @? ;; @? IS NULL ;; @? IS DISTINCT FROM @? ;; @? BETWEEN @? AND @? ;; @? IN (@?, @?) ;; " +
			"@b AND @b ;; @b OR @b ;; NOT @b ;; @b IS NOT TRUE ;; @i IN (1, 2, 12) ;; @i NOT IN (0, 5) ;; @n IN (1, 2.5, NULL) ;; @t LIKE 'a%' ;; @t NOT LIKE '%_b%' ;; " +
			"@t ~ '^a' ;; @i = ANY (coalesce(@a)) ;; @a && @a ;; @i < @n ;; @f > @i ;; @d <= @s ;; @j @> '{}' ;; (@i, @t) < (@i, @t)"),
		aggregates: lines("bool_and(@b) ;; bool_or(@b)"),
	},
	date: {
		typeName: "date", columnTypes: []string{"date"}, constants: lines("2024-01-31 ;; 2024-02-29 ;; 2024-03-01 ;; 1969-12-31"),
		templates: lines("@d + (@i % 50)::int ;; @s::date"), aggregates: lines("min(@d) ;; max(@d)"),
	},
	timestamp: {
		typeName: "timestamp", columnTypes: []string{"timestamp"}, constants: lines("2024-01-31 ;; 2024-02-29 12:00:00.5 ;; 2024-03-01 23:59 ;; 1969-12-31 01:00"),
		templates: lines("@s + @v ;; date_trunc('month', @s) ;; @d::timestamp ;; @d - @v"), aggregates: lines("min(@s) ;; max(@s)"),
	},
	interval: {
		typeName: "interval", columnTypes: []string{"interval"}, constants: lines("1 day ;; 24 hours ;; 1 mon ;; 30 days ;; -90 min ;; 0"),
		templates: lines("@v + @v ;; @s - @s ;; -@v"), aggregates: lines("justify_interval(max(@v))"),
		canonical: lines("justify_interval(@)"),
	},
	array: {
		typeName: "int[]", columnTypes: []string{"int[]"}, constants: lines("{} ;; {1} ;; {1,2} ;; {2,1,NULL} ;; {12,-4,0,3}"),
		templates: lines("@a || @a ;; ARRAY[(@i % 100)::int, 1] ;; array_remove(@a, 1)"), aggregates: lines("min(@a)"),
	},
	document: {
		typeName: "jsonb", columnTypes: []string{"jsonb"}, constants: lines(`{} ;; {"k": 1} ;; {"k": "a", "l": [1]} ;; [1, 2] ;; null ;; "a"`),
		templates: lines("jsonb_build_object('k', @i) ;; to_jsonb(@t) ;; @j -> 'k'"),
	},
}

var anyKindTemplates = lines("coalesce(@!, @!) ;; CASE WHEN @b THEN @! ELSE @! END ;; CASE WHEN @b THEN @! END ;; nullif(@!, @!) ;; greatest(@!, @!)")

// column is a value that a query can name.
type column struct {
	sql  string
	kind kind
}

func (g *Generator) constant(k kind) string {
	if g.oneIn(8) {
		return "NULL::" + grammars[k].typeName
	}
	return "'" + pick(g, grammars[k].constants) + "'::" + grammars[k].typeName
}

// expression returns one of a kind over some columns, in brackets unless it is a single word.
func (g *Generator) expression(k kind, columns []column, depth int) string {
	if depth <= 0 || g.oneIn(3) && k != boolean {
		return g.atom(k, columns)
	} else if g.subqueries > 0 && g.oneIn(6) {
		return g.subquery(k, columns)
	}
	template := pick(g, grammars[k].templates)
	if g.oneIn(5) {
		template = strings.ReplaceAll(pick(g, anyKindTemplates), "@!", "@"+string(k))
	}
	return g.fill(template, columns, depth-1)
}

func (g *Generator) atom(k kind, columns []column) string {
	var fitting []string
	for _, c := range columns {
		if c.kind == k {
			fitting = append(fitting, c.sql)
		}
	}
	if fitting == nil || g.oneIn(5) {
		return "(" + g.constant(k) + ")"
	}
	return pick(g, fitting)
}

func (g *Generator) fill(template string, columns []column, depth int) string {
	parts := strings.Split(strings.ReplaceAll(template, "@?", "@"+string(pick(g, kinds))), "@")
	filled := parts[0]
	for _, part := range parts[1:] {
		if _, isKind := grammars[kind(part[0])]; isKind {
			filled += g.expression(kind(part[0]), columns, depth) + part[1:]
		} else {
			filled += "@" + part
		}
	}
	return "(" + filled + ")"
}

func (g *Generator) canonical(k kind, sql string) string {
	if templates := grammars[k].canonical; templates != nil {
		return "(" + strings.Replace(pick(g, templates), "@", sql, 1) + ")"
	}
	return sql
}

// key returns an expression that is fit to group by.
func (g *Generator) key(columns []column) column {
	k := pick(g, columns).kind
	// The COALESCE keeps a constant from being taken for a position.
	return column{sql: g.canonical(k, "coalesce("+g.expression(k, columns, g.random.IntN(2))+")"), kind: k}
}
