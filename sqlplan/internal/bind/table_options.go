package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// tableOptions binds ALTER TABLE ... SET (...) and RESET (...).
func tableOptions(cmd *pg.AlterTableCmd) (actions []any, err error) {
	for _, item := range cmd.GetDef().GetList().GetItems() {
		option, action := item.GetDefElem(), &plan.SetIndependentCovering{}
		switch {
		case option.GetDefname() != "independent_covering" || option.GetDefnamespace() != "":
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
	return actions, nil
}

// switchOption reads a storage parameter that is on or off.
func switchOption(option *pg.DefElem) (bool, error) {
	isOn, err := booleanOption(option)
	if err != nil {
		return false, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for boolean option %q: %s", option.GetDefname(), optionText(option.GetArg()))
	}
	return isOn, nil
}
