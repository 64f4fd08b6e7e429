package cases

// Sample is a value of a type, in the text form that the server writes in UTC.
type Sample struct{ Type, Text string }

// Samples covers every type that a column can have, with the values that have forms of their own.
var Samples = []Sample{
	{"bool", "t"}, {"int2", "-32768"}, {"int4", "2147483647"}, {"int8", "-9223372036854775808"}, {"oid", "4294967295"},
	{"float4", "0.1"}, {"float4", "-Infinity"}, {"float4", "NaN"}, {"float8", "5e-324"}, {"float8", "-0"}, {"float8", "NaN"},
	{"numeric", "0.00"}, {"numeric", "-12345.678900"}, {"numeric", "0.00000001"}, {"numeric", "100000000"},
	{"numeric", "NaN"}, {"numeric", "Infinity"}, {"numeric", "-Infinity"}, {"numeric(10,2)", "-0.05"},
	{"text", ""}, {"text", `é "🚀", \`}, {"varchar(4)", "ab"}, {"char(3)", "a  "}, {"name", "n"}, {`"char"`, "c"}, {`"char"`, ""}, {`"char"`, `\303`},
	{"bytea", `\x00ff`}, {"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, {"json", `{"b":1,  "a":2}`}, {"jsonb", `{"a": [1.50, null]}`},
	{"date", "1999-12-31"}, {"date", "0044-03-15 BC"}, {"date", "-infinity"}, {"time", "23:59:59.999999"},
	{"timestamp", "1969-12-31 23:59:59.5"}, {"timestamp", "infinity"}, {"timestamptz", "2024-02-29 12:00:00+00"},
	{"interval", "1 year 2 mons -3 days +04:05:06.7"}, {"vector(3)", "[1,-0.5,1e-07]"}, {"halfvec(2)", "[0.5,-65504]"},
	{"int4[]", "{1,NULL}"}, {"int8[]", "{}"}, {"text[]", `{"",NULL,"a b"}`}, {"numeric[]", "{1.50}"}, {"float4[]", "{1.5}"}, {"date[]", "{2024-01-01}"},
}
