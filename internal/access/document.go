package access

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ParseDocument reads a YAML file that may hold secrets, so its errors quote nothing. It returns nil for an empty one.
func ParseDocument(text []byte) (*yaml.Node, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, nil
	} else if err != nil && strings.Contains(err.Error(), "anchor") { // the message would quote what follows a star
		return nil, errors.New("a value that starts with * needs quotes")
	} else if err != nil {
		return nil, fmt.Errorf(`%w (indent with spaces, and put single quotes around a value that starts with * or ")`, err)
	} else if err := decoder.Decode(&yaml.Node{}); !errors.Is(err, io.EOF) {
		return nil, errors.New("it holds more than one YAML document")
	}
	return root.Content[0], nil
}
