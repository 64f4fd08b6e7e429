package access

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"lancegate/internal/tabledef"
)

// Users is the contents of a users file. It does not change once made.
type Users struct {
	byName map[string]*user
}

type user struct {
	verifier Verifier
	grants   Grants
}

// Has reports whether the file lists a user.
func (u *Users) Has(name string) bool { return u.byName[name] != nil }

// Verifier returns a decoy for an unknown name, so that a login does not tell which names exist.
func (u *Users) Verifier(name string) Verifier {
	if found := u.byName[name]; found != nil {
		return found.verifier
	}
	return decoy(name)
}

// Grants returns none for an unknown name. Without a file, that is for nil Users, it allows everything.
func (u *Users) Grants(name string) *Grants {
	if u == nil {
		return nil
	} else if found := u.byName[name]; found != nil {
		return &found.grants
	}
	return &Grants{}
}

// ParseUsers reads a users file. An error gives the line, and never the text of a password.
func ParseUsers(text []byte) (*Users, error) {
	document, err := ParseDocument(text)
	users := &Users{byName: map[string]*user{}}
	if document != nil {
		err = eachPair(document, func(key, listed *yaml.Node) error {
			if key.Value != "users" {
				return errAt(key, `the file takes only the key "users"`)
			}
			return eachPair(listed, func(name, described *yaml.Node) (err error) {
				users.byName[name.Value], err = parseUser(name, described)
				return err
			})
		})
	}
	if err != nil {
		return nil, err
	} else if len(users.byName) == 0 {
		return nil, errors.New("it lists no users")
	}
	return users, nil
}

func errAt(node *yaml.Node, problem any) error { return fmt.Errorf("line %d: %v", node.Line, problem) }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func eachPair(mapping *yaml.Node, visit func(key, value *yaml.Node) error) error {
	if mapping.Kind != yaml.MappingNode {
		return errAt(mapping, `expected lines of the form "key: value"`)
	}
	isSeen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind != yaml.ScalarNode || key.Value == "" || isSeen[key.Value] {
			return errAt(key, "the key is repeated, or is no name")
		} else if err := visit(key, resolved(mapping.Content[i+1])); err != nil {
			return err
		}
		isSeen[key.Value] = true
	}
	return nil
}

func parseUser(name, described *yaml.Node) (*user, error) {
	parsed := &user{grants: Grants{levels: map[tabledef.Name]Level{}}}
	err := eachPair(described, func(key, value *yaml.Node) (err error) {
		switch key.Value {
		case "password":
			parsed.verifier, err = parseVerifier(strings.TrimSpace(value.Value))
		case "read":
			return parsed.grants.addAll(value, Read)
		case "write":
			return parsed.grants.addAll(value, Write)
		case "admin":
			if value.Decode(&parsed.grants.isAdmin) != nil {
				err = errors.New("admin is true or false")
			}
		default:
			err = errors.New("a user takes only the keys password, read, write and admin")
		}
		if err != nil {
			return errAt(key, err)
		}
		return nil
	})
	if err == nil && parsed.verifier.StoredKey == nil {
		err = errAt(name, "the user has no password")
	}
	return parsed, err
}

// addAll takes a list of patterns, a single one or nothing.
func (g *Grants) addAll(list *yaml.Node, level Level) error {
	patterns := list.Content
	if list.Kind != yaml.SequenceNode && list.Tag != "!!null" {
		patterns = []*yaml.Node{list}
	}
	for _, pattern := range patterns {
		if err := g.add(resolved(pattern).Value, level); err != nil {
			return errAt(pattern, err)
		}
	}
	return nil
}
