package bind

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// tableOptions binds ALTER TABLE ... SET (...) and RESET (...).
func tableOptions(cmd *pg.AlterTableCmd) (actions []any, err error) {
	var others []*pg.Node
	for _, item := range cmd.GetDef().GetList().GetItems() {
		option, action := item.GetDefElem(), &plan.SetIndependentCovering{}
		switch {
		case optionName(option) != "independent_covering" && cmd.GetSubtype() == pg.AlterTableType_AT_SetRelOptions:
			others = append(others, item)
			continue
		case optionName(option) != "independent_covering":
			return nil, sqlerr.Unsupported("table option %q is not supported", option.GetDefname())
		case cmd.GetSubtype() == pg.AlterTableType_AT_SetRelOptions:
			if action.IsOn, err = switchOption(option); err != nil {
				return nil, err
			}
		case option.GetArg() != nil:
			return nil, sqlerr.New(sqlerr.SyntaxError, "RESET must not include values for parameters")
		}
		actions = append(actions, action)
	}
	if others == nil {
		return actions, nil
	}
	values, err := optionValues(others)
	return append(actions, &plan.SetOptions{Values: values}), err
}

func optionName(option *pg.DefElem) string {
	return strings.TrimPrefix(option.GetDefnamespace()+"."+option.GetDefname(), ".")
}

// optionValues takes an option without a value for true.
func optionValues(options []*pg.Node) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range options {
		option := item.GetDefElem()
		if _, isRepeated := values[optionName(option)]; isRepeated {
			return nil, sqlerr.New(sqlerr.InvalidParameterValue, "parameter %q specified more than once", optionName(option))
		} else if values[optionName(option)] = optionText(option.GetArg()); option.GetArg() == nil {
			values[optionName(option)] = "true"
		}
	}
	return values, nil
}

// chooseFormat binds USING hudi, with its WITH and its PARTITION BY.
func chooseFormat(command *plan.CreateTable, stmt *pg.CreateStmt) (err error) {
	if stmt.GetAccessMethod() != tabledef.HudiFormat {
		return nil
	}
	options, partitioning := stmt.GetOptions(), stmt.GetPartspec()
	var columns []string
	for _, item := range partitioning.GetPartParams() {
		columns = append(columns, item.GetPartitionElem().GetName())
	}
	if columns != nil {
		options = append(slices.Clip(options), pg.MakeSimpleDefElemNode(tabledef.PartitionOption, pg.MakeStrNode(strings.Join(columns, ",")), -1))
	}
	command.Format = tabledef.HudiFormat
	command.Options, err = optionValues(options)
	return cmp.Or(err, refuse(
		feature{"a key, a check or an index in a Hudi table", len(command.Keys)+len(command.Checks)+len(command.ForeignKeys)+len(command.Declared) > 0},
		feature{"PARTITION BY RANGE or HASH", columns != nil && partitioning.GetStrategy() != pg.PartitionStrategy_PARTITION_STRATEGY_LIST},
		feature{"partitioning by an expression", slices.Contains(columns, "")},
	))
}

// switchOption reads a storage parameter that is on or off.
func switchOption(option *pg.DefElem) (bool, error) {
	isOn, err := booleanOption(option)
	if err != nil {
		return false, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for boolean option %q: %s", option.GetDefname(), optionText(option.GetArg()))
	}
	return isOn, nil
}
