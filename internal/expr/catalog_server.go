package expr

import (
	"slices"
	"strings"
	"time"

	"lancegate/internal/pgtypes"
)

var serverStart = time.Now()

// encodings holds the names of PostgreSQL's encodings by their numbers.
var encodings = strings.Fields(`SQL_ASCII EUC_JP EUC_CN EUC_KR EUC_TW EUC_JIS_2004 UTF8 MULE_INTERNAL LATIN1 LATIN2 LATIN3 LATIN4 LATIN5
	LATIN6 LATIN7 LATIN8 LATIN9 LATIN10 WIN1256 WIN1258 WIN866 WIN874 KOI8R WIN1251 WIN1252 ISO_8859_5 ISO_8859_6 ISO_8859_7 ISO_8859_8
	WIN1250 WIN1253 WIN1254 WIN1255 WIN1257 KOI8U SJIS BIG5 GBK UHC GB18030 JOHAB SHIFT_JIS_2004`)

func addServerFacts(t table) {
	no := always(pgtypes.BoolValue(false))
	t.function("pg_postmaster_start_time", nil, pgtypes.Timestamptz, always(value{Int: serverStart.UnixMicro()}))
	t.function("pg_conf_load_time", nil, pgtypes.Timestamptz, always(value{Int: serverStart.UnixMicro()}))
	t.function("pg_is_in_recovery", nil, pgtypes.Bool, no)
	t.function("pg_is_wal_replay_paused", nil, pgtypes.Bool, no)
	t.function("pg_jit_available", nil, pgtypes.Bool, no)
	t.function("pg_is_other_temp_schema", types{pgtypes.OID}, pgtypes.Bool, no)
	t.function("pg_tablespace_location", types{pgtypes.OID}, pgtypes.Text, always(value{}))
	for name, terminate := range map[string]bool{"pg_cancel_backend": false, "pg_terminate_backend": true} {
		t.function(name, types{pgtypes.Int4}, pgtypes.Bool, func(env *Env, args []value) (value, error) {
			found, err := env.catalog().Interrupt(uint32(args[0].Int), terminate)
			return pgtypes.BoolValue(found), err
		}).Volatile = true
	}
	// No counts of activity are kept.
	for count := range strings.FieldsSeq("numscans tuples_returned tuples_fetched tuples_inserted tuples_updated tuples_deleted dead_tuples") {
		t.function("pg_stat_get_"+count, types{pgtypes.OID}, pgtypes.Int8, always(pgtypes.Null))
	}
	t.function("pg_encoding_to_char", types{pgtypes.Int4}, pgtypes.Name, unary(func(a value) (value, error) {
		if a.Int < 0 || a.Int >= int64(len(encodings)) {
			return value{}, nil
		}
		return value{Text: encodings[a.Int]}, nil
	}))
	t.function("pg_char_to_encoding", types{pgtypes.Name}, pgtypes.Int4, unary(func(a value) (value, error) {
		plain := strings.NewReplacer("_", "", "-", "").Replace
		return value{Int: int64(slices.IndexFunc(encodings, func(name string) bool { return strings.EqualFold(plain(name), plain(a.Text)) }))}, nil
	}))
}

// fieldsOf reads names, each with a colon and its type unless that is text.
func fieldsOf(list string) (fields []pgtypes.Field) {
	for word := range strings.FieldsSeq(list) {
		name, typeName, isTyped := strings.Cut(word, ":")
		field := pgtypes.Field{Name: name, Type: pgtypes.Text}
		if isTyped {
			field.Type, _ = pgtypes.Lookup("", typeName, nil)
		}
		fields = append(fields, field)
	}
	return fields
}

// addListings adds the functions that return the rows of a list.
func addListings(t table) {
	listing := func(name string, args types, fields []pgtypes.Field, each func(env *Env, args []value, yield func([]value) error) error) {
		t.add(&Function{Name: name, Args: args, Result: pgtypes.Record, Fields: fields, Expand: func(env *Env, args []value, yield func(value) error) error {
			return each(env, args, func(values []value) error { return yield(pgtypes.RowValue(fields, values)) })
		}})
	}
	view := func(name, view string, fields []pgtypes.Field) {
		listing(name, nil, fields, func(env *Env, _ []value, yield func([]value) error) error {
			return env.catalog().Rows(env, view, fields, yield)
		})
	}
	view("pg_available_extensions", "pg_available_extensions", fieldsOf("name:name default_version comment"))
	view("pg_show_all_settings", "pg_settings", fieldsOf(`name setting unit category short_desc extra_desc context vartype source
		min_val max_val enumvals:_text boot_val reset_val sourcefile sourceline:int4 pending_restart:bool`))
	listing("pg_get_keywords", nil, fieldsOf("word catcode:char barelabel:bool catdesc baredesc"), eachKeyword)
	listing("pg_options_to_table", types{arrayOf(pgtypes.Text)}, fieldsOf("option_name option_value"), func(_ *Env, args []value, yield func([]value) error) error {
		for _, option := range args[0].Items() {
			name, setting, hasValue := strings.Cut(option.Text, "=")
			if err := yield([]value{{Text: name, Null: option.Null}, {Text: setting, Null: !hasValue}}); err != nil {
				return err
			}
		}
		return nil
	})
}
