package fdw

import (
	_ "embed" // for the script
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"unicode/utf8"
)

// Address is where PostgreSQL finds a gateway.
type Address struct {
	Host string
	Port uint16
}

//go:embed shards.sql
var shardsText string

var shards = template.Must(template.New("shards").Funcs(template.FuncMap{"literal": literal, "literals": literals}).Parse(shardsText))

// shardSQL returns what follows the statements that attach the first gateway.
func (s *Setup) shardSQL() (string, error) {
	if s.Shards == nil {
		return "", nil
	}
	var hosts, ports []string
	for _, address := range s.Shards {
		if !utf8.ValidString(address.Host) || strings.Contains(address.Host, "\x00") {
			return "", errors.New("a host's name must be text in UTF-8")
		}
		hosts, ports = append(hosts, address.Host), append(ports, strconv.Itoa(int(address.Port)))
	}
	for _, last := range []string{fmt.Sprintf("%s_shard%dof%[2]d", s.Server, len(s.Shards)), fmt.Sprintf("%s_shard%d", s.Into, len(s.Shards))} {
		if len(last) > maxNameBytes {
			return "", fmt.Errorf("the name %q must have 1 to %d bytes", last, maxNameBytes)
		}
	}
	if slices.ContainsFunc(s.Settings, func(setting string) bool { return strings.HasPrefix(strings.ToLower(setting), "lancegate.shard") }) {
		return "", errors.New("with several servers, each one's shard is set for it")
	}
	var body strings.Builder
	err := shards.Execute(&body, struct {
		*Setup
		Hosts, Ports []string
	}{s, hosts, ports})
	return "-- Divides searches among the servers.\n" + block(body.String()), err
}
