package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func (b *binder) copy(stmt *pg.CopyStmt) (any, error) {
	if stmt.GetFilename() != "" || stmt.GetIsProgram() {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "COPY cannot use the server's files or programs").
			WithHint(`Use STDIN or STDOUT, or psql's \copy command.`)
	} else if stmt.GetWhereClause() != nil {
		return nil, sqlerr.Unsupported("WHERE in COPY is not supported")
	} else if stmt.GetQuery() != nil {
		return b.copyQuery(stmt)
	}
	resolve := b.relation
	if stmt.GetIsFrom() {
		resolve = b.target
	}
	table, err := resolve(stmt.GetRelation())
	if err != nil {
		return nil, err
	}
	columns, err := columnsOf(table.Definition, stringsOf(stmt.GetAttlist()))
	if err != nil {
		return nil, err
	} else if stmt.GetAttlist() == nil {
		columns = table.Definition.Writable() // as PostgreSQL leaves out generated columns
	}
	s, output := b.bareScope(""), []plan.Output{}
	from, _ := s.tableEntry(table)
	s.query.From = from
	for _, column := range columns {
		n := from.Columns[column]
		s.query.Targets, output = append(s.query.Targets, n), append(output, plan.Output{Name: table.Definition.Columns[column].Name, Type: n.Type})
	}
	options, err := copyOptions(stmt, output)
	if stmt.GetIsFrom() {
		return &plan.CopyFrom{Into: table, Columns: columns, Options: options}, err
	}
	return &plan.CopyTo{Query: s.query, Output: output, Options: options}, err
}

func (b *binder) copyQuery(stmt *pg.CopyStmt) (_ *plan.CopyTo, err error) {
	if stmt.GetQuery().GetSelectStmt() == nil {
		return nil, sqlerr.Unsupported("COPY of anything but a table or a SELECT is not supported")
	}
	command := &plan.CopyTo{}
	if command.Query, command.Output, err = b.statementQuery(stmt.GetQuery().GetSelectStmt()); err != nil {
		return nil, err
	}
	command.Options, err = copyOptions(stmt, command.Output)
	return command, err
}

func copyOptions(stmt *pg.CopyStmt, columns []plan.Output) (options plan.CopyOptions, err error) {
	given := map[string]*pg.DefElem{}
	for _, item := range stmt.GetOptions() {
		option := item.GetDefElem()
		switch name := option.GetDefname(); {
		case given[name] != nil:
			return options, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(option.GetLocation())
		case option.GetArg() == nil && slices.Contains([]string{"format", "delimiter", "null", "quote", "escape", "encoding"}, name):
			return options, sqlerr.New(sqlerr.SyntaxError, "%s requires a parameter", name).At(option.GetLocation())
		case strings.HasPrefix(name, "force_") && (name == "force_quote") == stmt.GetIsFrom():
			return options, sqlerr.New(sqlerr.InvalidParameterValue, "COPY %s cannot be used in this direction", strings.ToUpper(name)).At(option.GetLocation())
		}
		given[option.GetDefname()] = option
	}
	if options, err = copyDefaults(given["format"], len(columns)); err != nil {
		return options, err
	}
	for _, item := range stmt.GetOptions() {
		if err := setCopyOption(&options, columns, item.GetDefElem()); err != nil {
			return options, sqlerr.From(err).At(item.GetDefElem().GetLocation())
		}
	}
	if given["escape"] == nil {
		options.Escape = options.Quote
	}
	if options.MatchHeader && !stmt.GetIsFrom() {
		return options, sqlerr.Unsupported(`cannot use "match" with HEADER in COPY TO`)
	}
	return options, checkCopyOptions(&options)
}

func copyDefaults(option *pg.DefElem, columns int) (plan.CopyOptions, error) {
	options := plan.CopyOptions{Delimiter: '\t', Null: `\N`}
	switch format := optionText(option.GetArg()); {
	case option == nil || format == "text":
	case format == "csv":
		options = plan.CopyOptions{Format: plan.CopyCSV, Delimiter: ',', Quote: '"'}
	case format == "binary":
		options.Format = plan.CopyBinary
	default:
		return options, sqlerr.New(sqlerr.InvalidParameterValue, "COPY format %q not recognized", format).At(option.GetLocation())
	}
	options.ForceNull, options.ForceNotNull, options.ForceQuote = make([]bool, columns), make([]bool, columns), make([]bool, columns)
	return options, nil
}

func setCopyOption(options *plan.CopyOptions, columns []plan.Output, option *pg.DefElem) (err error) {
	name, text := option.GetDefname(), optionText(option.GetArg())
	if options.Format != plan.CopyCSV && slices.Contains([]string{"quote", "escape", "force_null", "force_not_null", "force_quote"}, name) {
		return sqlerr.Unsupported("COPY %s requires CSV mode", strings.ToUpper(name))
	} else if options.Format == plan.CopyBinary && slices.Contains([]string{"delimiter", "null", "header"}, name) {
		return sqlerr.New(sqlerr.SyntaxError, "cannot specify %s in BINARY mode", strings.ToUpper(name))
	}
	switch name {
	case "format", "freeze":
	case "delimiter", "quote", "escape":
		if len(text) != 1 {
			return sqlerr.Unsupported("COPY %s must be a single one-byte character", name)
		}
		*map[string]*byte{"delimiter": &options.Delimiter, "quote": &options.Quote, "escape": &options.Escape}[name] = text[0]
	case "null":
		options.Null = text
	case "header":
		if options.Header, options.MatchHeader = true, strings.EqualFold(text, "match"); !options.MatchHeader {
			options.Header, err = booleanOption(option)
		}
	case "force_null":
		return markColumns(columns, option, options.ForceNull)
	case "force_not_null":
		return markColumns(columns, option, options.ForceNotNull)
	case "force_quote":
		return markColumns(columns, option, options.ForceQuote)
	case "encoding":
		return refuse(feature{"COPY in encoding " + text, !strings.EqualFold(strings.ReplaceAll(text, "-", ""), "utf8")})
	case "default", "on_error", "log_verbosity", "reject_limit":
		return sqlerr.Unsupported("COPY option %s is not supported", strings.ToUpper(name))
	default:
		return sqlerr.New(sqlerr.SyntaxError, "option %q not recognized", name)
	}
	return err
}

// markColumns sets the mark of each copied column that an option lists, or of all for *.
func markColumns(columns []plan.Output, option *pg.DefElem, marks []bool) error {
	names := stringsOf(option.GetArg().GetList().GetItems())
	for i, column := range columns {
		marks[i] = len(names) == 0 || slices.Contains(names, column.Name)
	}
	for _, name := range names {
		if !slices.ContainsFunc(columns, func(column plan.Output) bool { return column.Name == name }) {
			return sqlerr.New(sqlerr.InvalidColumnReference, "%s column %q not referenced by COPY", strings.ToUpper(option.GetDefname()), name)
		}
	}
	return nil
}

func checkCopyOptions(options *plan.CopyOptions) error {
	forbidden := "\r\n" + string(options.Quote)
	if options.Format == plan.CopyText {
		forbidden += `\.abcdefghijklmnopqrstuvwxyz0123456789`
	}
	if strings.IndexByte(forbidden, options.Delimiter) >= 0 {
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY delimiter cannot be %q", options.Delimiter)
	} else if strings.ContainsAny(options.Null, "\r\n"+string(options.Delimiter)+string(options.Quote)) {
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY null representation cannot hold a line break, the delimiter or the quote")
	}
	return nil
}
