// Package fdw writes the SQL that attaches a gateway to a PostgreSQL database through postgres_fdw.
package fdw

import (
	_ "embed" // for the script
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"unicode/utf8"
)

// Setup describes one foreign server, and where its tables go.
type Setup struct {
	// Server is the name of the foreign server. Host and Port are where PostgreSQL finds the gateway.
	Server, Host string
	Port         uint16
	// Schema is the lake's. Its tables and views go into the schema Into, and its search relations into SearchSchema.
	Schema, Into string
	// User, Password and SSLMode are left as they are where empty.
	User, Password, SSLMode string
	// Roles may use the foreign tables, beside the one that runs the SQL.
	Roles []string
	// Settings holds a name=value for each setting that connections start with.
	Settings []string
	// Shards holds all gateways if there are several, and is otherwise nil.
	Shards []Address
}

// SearchSchema returns the schema of the search relations.
func (s *Setup) SearchSchema() string { return s.Into + "_search" }

// maxNameBytes is where PostgreSQL cuts a name.
const maxNameBytes = 63

var sslModes = []string{"disable", "allow", "prefer", "require", "verify-ca", "verify-full"}

func (s *Setup) check() error {
	names := slices.Concat([]string{s.Server, s.Schema, s.Into, s.SearchSchema()}, s.Roles)
	for _, name := range names {
		if name == "" || len(name) > maxNameBytes {
			return fmt.Errorf("the name %q must have 1 to %d bytes", name, maxNameBytes)
		}
	}
	for _, text := range slices.Concat(names, s.Settings, []string{s.Host, s.User, s.Password}) {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
			return errors.New("names, settings and the password must be text in UTF-8")
		}
	}
	for _, setting := range s.Settings {
		if strings.Index(setting, "=") < 1 {
			return fmt.Errorf("the setting %q is not of the form name=value", setting)
		}
	}
	if s.SSLMode != "" && !slices.Contains(sslModes, s.SSLMode) {
		return fmt.Errorf("the SSL mode %q is none of %s", s.SSLMode, strings.Join(sslModes, ", "))
	}
	return nil
}

// StartupOptions returns the settings in the form of libpq's options.
func (s *Setup) StartupOptions() string {
	words := make([]string, len(s.Settings))
	for i, setting := range s.Settings {
		words[i] = "-c " + strings.NewReplacer(`\`, `\\`, " ", `\ `).Replace(setting)
	}
	return strings.Join(words, " ")
}

//go:embed attach.sql
var attachText string

var attach = template.Must(template.New("attach").Funcs(template.FuncMap{"literal": literal, "literals": literals}).Parse(attachText))

const preamble = `-- Attaches a Lancegate server. Run it again to take in new tables and columns.
CREATE EXTENSION IF NOT EXISTS postgres_fdw;
`

// SQL returns statements that can be run any number of times. They read the lake's tables when they run.
func (s *Setup) SQL() (string, error) {
	var body strings.Builder
	if err := s.check(); err != nil {
		return "", err
	} else if err := attach.Execute(&body, s); err != nil {
		return "", err
	}
	sharding, err := s.shardSQL()
	if err != nil {
		return "", err
	}
	return preamble + block(body.String()) + sharding, nil
}

// block returns a DO statement, between quotes that nothing in its body can end.
func block(body string) string {
	quote := "$lancegate$"
	for n := 1; strings.Contains(body, quote); n++ {
		quote = fmt.Sprintf("$lancegate%d$", n)
	}
	return "DO " + quote + "\n" + body + quote + ";\n"
}

// literal returns a string constant that means the same whatever standard_conforming_strings is.
func literal(text string) string {
	if text = strings.ReplaceAll(text, "'", "''"); strings.Contains(text, `\`) {
		return "E'" + strings.ReplaceAll(text, `\`, `\\`) + "'"
	}
	return "'" + text + "'"
}

func literals(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = literal(text)
	}
	return "ARRAY[" + strings.Join(quoted, ", ") + "]::text[]"
}
