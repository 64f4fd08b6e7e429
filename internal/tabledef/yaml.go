package tabledef

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNodes and maxText bound a document with its aliases written out. A column takes about 12 nodes.
const (
	maxNodes, maxText = 200_000, 4 * MaxDefinitionBytes
	maxNesting        = 4 * maxTypeDepth
	mergeTag          = "!!merge"
)

// parseDocument returns the one mapping that a file holds.
func parseDocument(data []byte) (*yaml.Node, error) {
	documents, err := decodeAll(data)
	if err != nil {
		return nil, syntaxError(data, err)
	}
	var root *yaml.Node
	for _, document := range documents {
		if isNull(document.Content[0]) {
			continue
		} else if root != nil {
			return nil, errAt(document, "a second document starts here, and a file defines one table")
		}
		root = document.Content[0]
	}
	if root == nil {
		return nil, &DefinitionError{Line: 1, Cause: "the file is empty"}
	} else if root.Kind != yaml.MappingNode {
		return nil, errAt(root, `the file must be a mapping with "name", "type" and "path"`)
	}
	return root, new(tidier).visit(root, 0)
}

func decodeAll(data []byte) (documents []*yaml.Node, _ error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, &document)
	}
}

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// syntaxError looks for the first line up to which a file gives the same error. The parser's own number is often that of the enclosing block, or missing.
func syntaxError(data []byte, failure error) error {
	lines := bytes.SplitAfter(data, []byte("\n"))
	at := sort.Search(len(lines)-1, func(last int) bool {
		_, err := decodeAll(bytes.Join(lines[:last+1], nil))
		return err != nil && err.Error() == failure.Error()
	})
	cause := fmt.Sprintf("%.200s", errorPrefix.ReplaceAllString(failure.Error(), ""))
	if bytes.HasPrefix(bytes.TrimLeft(lines[at], " "), []byte("\t")) {
		cause += "; YAML is indented with spaces, not tabs"
	}
	return &DefinitionError{Line: at + 1, Cause: cause}
}

// tidier bounds a tree, refuses repeated keys, and makes it decode to what JSON can hold.
type tidier struct{ nodes, text int }

func (t *tidier) visit(node *yaml.Node, depth int) error {
	if t.nodes, t.text = t.nodes+1, t.text+len(node.Value); t.nodes > maxNodes || t.text > maxText || depth > maxNesting {
		return errAt(node, "the definition is too large or too deep, with its aliases written out")
	}
	switch node.Kind {
	case yaml.AliasNode:
		return t.visit(node.Alias, depth+1)
	case yaml.MappingNode:
		if err := tidyKeys(node); err != nil {
			return err
		}
	case yaml.ScalarNode:
		var value any
		err := node.Decode(&value)
		if number, _ := value.(float64); err != nil || math.IsNaN(number) || math.IsInf(number, 0) || node.Tag == "!!timestamp" || node.Tag == "!!binary" {
			node.Tag = "!!str"
		}
	}
	for _, child := range node.Content {
		if err := t.visit(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// tidyKeys makes text of keys, and of the names and comments that look like numbers or booleans.
func tidyKeys(mapping *yaml.Node) error {
	const maxKeys = 1000 // the decoder compares every pair
	seen := map[string]bool{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], followed(mapping.Content[i+1])
		if key.Kind != yaml.ScalarNode {
			return errAt(key, "a key must be text")
		} else if seen[key.Value] {
			return errAt(key, "key %.64q appears twice", key.Value)
		} else if len(seen) == maxKeys {
			return errAt(key, "a mapping can have at most %d keys", maxKeys)
		} else if seen[key.Value] = true; key.Tag != mergeTag {
			key.Tag = "!!str"
		}
		if (key.Value == "name" || key.Value == "comment") && value.Kind == yaml.ScalarNode && !isNull(value) {
			value.Tag = "!!str"
		}
	}
	return nil
}

func isNull(node *yaml.Node) bool { return node.Tag == "!!null" }

func followed(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// member returns a mapping's value for a key, or nil if that is missing or null. It follows aliases and merges.
func member(mapping *yaml.Node, key string) *yaml.Node {
	if mapping = followed(mapping); mapping.Kind != yaml.MappingNode {
		return nil
	}
	var merged []*yaml.Node
	for i := 0; i < len(mapping.Content); i += 2 {
		switch name, value := mapping.Content[i], followed(mapping.Content[i+1]); {
		case name.Tag == mergeTag && value.Kind == yaml.SequenceNode:
			merged = value.Content
		case name.Tag == mergeTag:
			merged = []*yaml.Node{value}
		case name.Value == key && isNull(value):
			return nil
		case name.Value == key:
			return value
		}
	}
	for _, other := range merged {
		if value := member(other, key); value != nil {
			return value
		}
	}
	return nil
}

// printDocument takes a value with JSON tags. It quotes all text of several lines, because the encoder's blocks do not always read back.
func printDocument(value any) ([]byte, error) {
	asJSON, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(asJSON))
	decoder.UseNumber()
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = errors.Join(encoder.Encode(nodeOf(decoder)), encoder.Close())
	return text.Bytes(), err
}

// nodeOf reads one value of well-formed JSON, with its members in order.
func nodeOf(decoder *json.Decoder) *yaml.Node {
	token, _ := decoder.Token()
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	switch token := token.(type) {
	case json.Delim:
		node = &yaml.Node{Kind: map[json.Delim]yaml.Kind{'{': yaml.MappingNode, '[': yaml.SequenceNode}[token]}
		for decoder.More() {
			node.Content = append(node.Content, nodeOf(decoder))
		}
		_, _ = decoder.Token()
	case string:
		if node.Tag = "!!str"; strings.ContainsAny(token, "\n\r\u0085\u2028\u2029") || oldKeyword.MatchString(token) {
			node.Style = yaml.DoubleQuotedStyle
		}
	case nil:
		node.Value = "null"
	}
	return node
}

// oldKeyword matches the plain words that are not text to a reader of YAML 1.1.
var oldKeyword = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|<<|=|[-+]?[0-9_]+(:[0-9.]+)+)$`)
