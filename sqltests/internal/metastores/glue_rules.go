package metastores

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits are those of Glue's API model, as botocore ships it.

type listLimit struct {
	list string
	most int
}

var batchLimits = map[string]listLimit{
	"BatchCreatePartition": {"PartitionInputList", 100},
	"BatchUpdatePartition": {"Entries", 100},
	"BatchDeletePartition": {"PartitionsToDelete", 25},
	"BatchGetPartition":    {"PartitionsToGet", 1000},
	"BatchDeleteTable":     {"TablesToDelete", 100},
}

var pageLimits = map[string]listLimit{
	"GetDatabases":  {"DatabaseList", 100},
	"GetTables":     {"TableList", 100},
	"GetPartitions": {"Partitions", 1000},
}

// textLimits holds the most characters of a member, or of each of its items.
var textLimits = map[string]int{
	"Name": 255, "DatabaseName": 255, "TableName": 255, "Owner": 255, "TableType": 255, "SerializationLibrary": 255, "Comment": 255,
	"InputFormat": 128, "OutputFormat": 128, "Description": 2048, "Location": 2056, "Type": 131_072, "Values": 1024, "PartitionValueList": 1024,
}

// brokenRule returns "" for a request that Glue would take, and that spares its quota of versions.
func brokenRule(call string, input document) string {
	if list, _ := input[batchLimits[call].list].([]any); len(list) > batchLimits[call].most {
		return fmt.Sprintf("a batch has %d items", len(list))
	} else if asked, _ := input["MaxResults"].(float64); int(asked) > pageLimits[call].most {
		return fmt.Sprintf("a page of %v items is asked for", asked)
	} else if call == "UpdateTable" && (input["SkipArchive"] != true || input["VersionId"] == nil) {
		return "an update lacks SkipArchive or VersionId"
	}
	return brokenText("", input)
}

func brokenText(member string, value any) (broken string) {
	switch value := value.(type) {
	case string:
		mayBreak := member == "Description" || member == "Location" || member == "Values" || member == "PartitionValueList"
		if most, isLimited := textLimits[member]; isLimited && (utf8.RuneCountInString(value) > most || !mayBreak && strings.ContainsAny(value, "\r\n")) {
			return fmt.Sprintf("%s is %.80q", member, value)
		}
	case []any:
		for i := 0; i < len(value) && broken == ""; i++ {
			broken = brokenText(member, value[i])
		}
	case document:
		for key, inner := range value {
			if text, _ := inner.(string); member == "Parameters" && (len(key) > 255 || len(text) > 512_000) {
				return fmt.Sprintf("parameter %.80q is too long", key)
			} else if member != "Parameters" && broken == "" {
				broken = brokenText(key, inner)
			}
		}
	}
	return broken
}

// foldNames puts the names of databases, tables and columns in lower case.
func foldNames(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			foldNames(item)
		}
	case document:
		for key, inner := range value {
			if text, isText := inner.(string); isText && slices.Contains([]string{"Name", "DatabaseName", "TableName"}, key) {
				value[key] = strings.ToLower(text)
			} else if key != "Parameters" {
				foldNames(inner)
			}
		}
	}
}
