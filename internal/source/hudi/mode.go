package hudi

import (
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// The meta columns, which come first in every table.
const (
	commitTimeColumn = iota
	sequenceColumn
	recordKeyColumn
	partitionColumn
	fileNameColumn
	metaColumns
)

var metaNames = [metaColumns]string{"_hoodie_commit_time", "_hoodie_commit_seqno", "_hoodie_record_key", "_hoodie_partition_path", "_hoodie_file_name"}

// mode says which meta columns are filled, with a bit for each.
type mode uint8

const (
	noFields  mode = 0
	timeOnly  mode = 1 << commitTimeColumn
	nameOnly  mode = 1 << fileNameColumn
	allFields mode = 1<<metaColumns - 1
)

var modeNames = map[mode]string{
	allFields: "ALL", noFields: "NONE", timeOnly: "COMMIT_TIME_ONLY", nameOnly: "FILE_NAME_ONLY", timeOnly | nameOnly: "COMMIT_TIME_AND_FILE_NAME",
}

func (m mode) fills(column int) bool { return m&(1<<column) != 0 }

func (m mode) String() string { return modeNames[m] }

func modeNamed(text string) (mode, bool) {
	for m, name := range modeNames {
		if strings.EqualFold(name, strings.TrimSpace(text)) {
			return m, true
		}
	}
	return 0, false
}

// modeOf lets the mode decide where there is one, and otherwise the two booleans.
func modeOf(p properties) (mode, error) {
	switch m, isKnown := modeNamed(p[modeKey]); {
	case isKnown:
		return m, nil
	case strings.TrimSpace(p[modeKey]) != "":
		return 0, errProperty(modeKey, p[modeKey])
	case p[populateKey] == "" || p.isOn(populateKey):
		return allFields, nil
	case p.isOn(commitTimeKey):
		return timeOnly, nil
	}
	return noFields, nil
}

// store writes both spellings. A reader that knows neither takes a selective mode for NONE.
func (m mode) store(p properties) {
	p[modeKey], p[populateKey], p[commitTimeKey] = m.String(), strconv.FormatBool(m == allFields), strconv.FormatBool(m != allFields && m.fills(commitTimeColumn))
}

// stamp describes _hoodie_commit_time.
func (c *config) stamp(table string) tabledef.Stamp {
	if c.mode.fills(commitTimeColumn) {
		return tabledef.Stamp{IsSet: true}
	}
	cause := populateKey + "=false"
	if _, decides := modeNamed(c.properties[modeKey]); decides {
		cause = modeKey + "=" + c.mode.String() + ", " + cause
	}
	return tabledef.Stamp{
		IsSet: true,
		Lack:  "the rows of " + strconv.Quote(table) + " have no commit time, because it is a Hudi table with " + cause,
		Remedy: "Write the rows to a new table WITH (meta_fields = 'commit_time_only'), which is " + modeKey + "=COMMIT_TIME_ONLY or " +
			commitTimeKey + "=true, or to one with " + populateKey + "=true.",
	}
}

// modeOption is our own spelling in WITH and SET.
const modeOption = "meta_fields"

func isModeOption(name string) bool {
	return slices.Contains([]string{modeOption, modeKey, populateKey, commitTimeKey}, name)
}

// chosenMode applies the options of a statement to a mode. Several spellings must agree.
func chosenMode(current mode, options properties) (mode, error) {
	flags := properties{}
	current.store(flags)
	var named []mode
	for _, key := range []string{modeOption, modeKey, populateKey, commitTimeKey} {
		text, isGiven := options[key]
		m, isMode := modeNamed(text)
		isOn, err := pgtypes.Bool.Info().Parse(text, nil)
		switch isFlag := key == populateKey || key == commitTimeKey; {
		case !isGiven:
		case isFlag && err == nil:
			flags[key] = strconv.FormatBool(isOn.IsTrue())
		case isFlag:
			return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for boolean option %q: %s", key, text)
		case !isMode:
			return 0, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option %q: %s", key, text).
				WithHint("Use 'all', 'none', 'commit_time_only', 'file_name_only' or 'commit_time_and_file_name'.")
		default:
			named = append(named, m)
		}
	}
	_, setsPopulate := options[populateKey]
	_, setsTime := options[commitTimeKey]
	if flags.isOn(populateKey) && flags.isOn(commitTimeKey) && (named == nil || setsPopulate && setsTime) {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "%s and %s cannot both be true", populateKey, commitTimeKey).
			WithHint("The first fills all meta columns. For the commit time alone, set it to false.")
	} else if named == nil && (setsPopulate || setsTime) {
		delete(flags, modeKey)
		return modeOf(flags)
	} else if named == nil {
		return current, nil
	}
	implied := properties{}
	named[0].store(implied)
	if named[0] != named[len(named)-1] || setsPopulate && flags[populateKey] != implied[populateKey] || setsTime && flags[commitTimeKey] != implied[commitTimeKey] {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "the options %s, %s, %s and %s contradict each other", modeOption, modeKey, populateKey, commitTimeKey).
			WithHint("Give only %s.", modeOption)
	}
	return named[0], nil
}
