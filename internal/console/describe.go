package console

import (
	"fmt"
	"strings"

	"lancegate/internal/sqlerr"
)

// Describe returns the lines that show an error or a notice. Its position counts in the statements.
func Describe(severity string, report *sqlerr.Error, statements string) string {
	var lines strings.Builder
	if severity == "NOTICE" {
		fmt.Fprintf(&lines, "%s:  %s\n", severity, report.Message)
	} else {
		fmt.Fprintf(&lines, "%s:  %s: %s\n", severity, report.Code, report.Message)
	}
	if report.Position > 0 && statements != "" {
		lines.WriteString(pointAt(statements, min(report.Position-1, len(statements))))
	}
	for _, part := range [][2]string{{"DETAIL", report.Detail}, {"HINT", report.Hint}, {"CONTEXT", report.Where}, {"STACK", string(report.Stack)}} {
		if part[1] != "" {
			fmt.Fprintf(&lines, "%s:  %s\n", part[0], part[1])
		}
	}
	return lines.String()
}

// pointAt shows the part of a line that lies around an offset, with a caret below it.
func pointAt(text string, offset int) string {
	const margin = 60
	before := []rune(text[strings.LastIndexAny(text[:offset], "\r\n")+1 : offset])
	if len(before) > margin {
		before = append([]rune("..."), before[len(before)-margin:]...)
	}
	rest, _, _ := strings.Cut(text[offset:], "\n")
	after := []rune(strings.TrimRight(rest, "\r"))
	if len(after) > margin {
		after = append(after[:margin], []rune("...")...)
	}
	lead := fmt.Sprintf("LINE %d: %s", strings.Count(text[:offset], "\n")+1, strings.ReplaceAll(string(before), "\t", " "))
	return lead + string(after) + "\n" + strings.Repeat(" ", displayWidth(lead)) + "^\n"
}
