package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func (b *binder) copyFrom(stmt *pg.CopyStmt) (*plan.CopyFrom, error) {
	if stmt.GetFilename() != "" || stmt.GetIsProgram() {
		return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "COPY cannot use the server's files or programs").
			WithHint(`Use STDIN, or psql's \copy command.`)
	}
	if err := refuse(feature{"COPY TO", !stmt.GetIsFrom()}, feature{"WHERE in COPY", stmt.GetWhereClause() != nil}); err != nil {
		return nil, err
	}
	into, err := b.target(stmt.GetRelation())
	if err != nil {
		return nil, err
	}
	command := &plan.CopyFrom{Into: into}
	if command.Columns, err = columnsOf(into.Definition, stringsOf(stmt.GetAttlist())); err != nil {
		return nil, err
	}
	given := map[string]*pg.DefElem{}
	for _, item := range stmt.GetOptions() {
		option := item.GetDefElem()
		if given[option.GetDefname()] != nil {
			return nil, sqlerr.New(sqlerr.SyntaxError, "conflicting or redundant options").At(option.GetLocation())
		}
		if option.GetArg() == nil && slices.Contains([]string{"format", "delimiter", "null", "quote", "escape", "encoding"}, option.GetDefname()) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "%s requires a parameter", option.GetDefname()).At(option.GetLocation())
		}
		given[option.GetDefname()] = option
	}
	if err := chooseCopyFormat(command, given["format"]); err != nil {
		return nil, err
	}
	for _, item := range stmt.GetOptions() {
		if err := setCopyOption(command, item.GetDefElem()); err != nil {
			return nil, sqlerr.From(err).At(item.GetDefElem().GetLocation())
		}
	}
	if given["escape"] == nil {
		command.Options.Escape = command.Options.Quote
	}
	return command, checkCopyOptions(&command.Options)
}

func chooseCopyFormat(command *plan.CopyFrom, option *pg.DefElem) error {
	options := plan.CopyOptions{Delimiter: '\t', Null: `\N`}
	switch format := optionText(option.GetArg()); {
	case option == nil || format == "text":
	case format == "csv":
		options = plan.CopyOptions{Format: plan.CopyCSV, Delimiter: ',', Quote: '"'}
	case format == "binary":
		options.Format = plan.CopyBinary
	default:
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY format %q not recognized", format).At(option.GetLocation())
	}
	options.ForceNull, options.ForceNotNull = make([]bool, len(command.Columns)), make([]bool, len(command.Columns))
	command.Options = options
	return nil
}

func setCopyOption(command *plan.CopyFrom, option *pg.DefElem) (err error) {
	options, name, text := &command.Options, option.GetDefname(), optionText(option.GetArg())
	if options.Format != plan.CopyCSV && slices.Contains([]string{"quote", "escape", "force_null", "force_not_null"}, name) {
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
		return markColumns(command, option, options.ForceNull)
	case "force_not_null":
		return markColumns(command, option, options.ForceNotNull)
	case "encoding":
		return refuse(feature{"COPY in encoding " + text, !strings.EqualFold(strings.ReplaceAll(text, "-", ""), "utf8")})
	case "default", "on_error", "log_verbosity", "reject_limit", "force_quote":
		return sqlerr.Unsupported("COPY option %s is not supported", strings.ToUpper(name))
	default:
		return sqlerr.New(sqlerr.SyntaxError, "option %q not recognized", name)
	}
	return err
}

// markColumns sets the mark of each copied column that an option lists, or of all for *.
func markColumns(command *plan.CopyFrom, option *pg.DefElem, marks []bool) error {
	names := stringsOf(option.GetArg().GetList().GetItems())
	listed, err := columnsOf(command.Into.Definition, names)
	for _, column := range listed {
		if at := slices.Index(command.Columns, column); at >= 0 {
			marks[at] = true
		} else if len(names) > 0 {
			return sqlerr.New(sqlerr.InvalidColumnReference, "%s column %q not referenced by COPY",
				strings.ToUpper(option.GetDefname()), command.Into.Definition.Columns[column].Name)
		}
	}
	return err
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
