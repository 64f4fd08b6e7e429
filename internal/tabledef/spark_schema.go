package tabledef

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

// maxTypeDepth is far above the nesting of real schemas, and keeps a hostile one from filling the stack.
const maxTypeDepth = 100

var errTooDeep = fmt.Errorf("a type is nested more than %d deep", maxTypeDepth)

// ParseSparkSchema reads the JSON form of a Spark struct type.
func ParseSparkSchema(text []byte) ([]Field, error) {
	var decoded any
	if err := json.Unmarshal(text, &decoded); err != nil {
		return nil, fmt.Errorf("the schema is not JSON: %w", err)
	}
	return fieldsOfSparkTree(decoded)
}

// fieldsOfSparkTree is ParseSparkSchema for a tree of maps and slices. It also takes Hive's spelling of a type, and a comment beside the metadata.
func fieldsOfSparkTree(decoded any) ([]Field, error) {
	object, _ := decoded.(map[string]any)
	if kind, isGiven := object["type"]; object == nil || isGiven && kind != "struct" {
		return nil, errors.New("the schema is not a struct")
	}
	return sparkFields(object["fields"], 0)
}

func sparkFields(decoded any, depth int) (fields []Field, _ error) {
	list, isList := decoded.([]any)
	if !isList {
		return nil, errors.New("a struct has no list of fields")
	}
	for i, item := range list {
		object, _ := item.(map[string]any)
		name, isNamed := object["name"].(string)
		if !isNamed {
			return nil, fmt.Errorf("field %d has no name", i+1)
		}
		t, err := sparkType(object["type"], depth+1)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", name, err)
		}
		field := Field{Name: name, Type: t, NotNull: object["nullable"] == false}
		field.Comment, _ = object["comment"].(string)
		metadata, _ := object["metadata"].(map[string]any)
		if comment, isText := metadata["comment"].(string); isText {
			field.Comment, metadata = comment, maps.Clone(metadata)
			delete(metadata, "comment")
		}
		if len(metadata) > 0 {
			field.Metadata = metadata
		}
		fields = append(fields, field)
	}
	return fields, nil
}

func sparkType(decoded any, depth int) (t DataType, err error) {
	if name, isName := decoded.(string); isName {
		return ParseHiveType(name)
	} else if depth > maxTypeDepth {
		return t, errTooDeep
	}
	object, _ := decoded.(map[string]any)
	inner := func(key string) *DataType {
		var member DataType
		if err == nil {
			member, err = sparkType(object[key], depth+1)
		}
		return &member
	}
	switch t.Name, _ = object["type"].(string); t.Name {
	case "array":
		t.Element = inner("elementType")
	case "map":
		t.Key, t.Element = inner("keyType"), inner("valueType")
	case "struct":
		t.Fields, err = sparkFields(object["fields"], depth)
	case "udt":
		return sparkType(object["sqlType"], depth+1)
	case "":
		err = errors.New("the type is missing")
	default:
		err = fmt.Errorf("unknown type %q", t.Name)
	}
	return t, err
}

// SparkSchema undoes ParseSparkSchema. Elements and values may always be null.
func SparkSchema(fields []Field) []byte {
	text, _ := json.Marshal(DataType{Name: "struct", Fields: fields}.Spark()) // metadata came from a decoder
	return text
}

// The members are in Spark's order.
type (
	sparkField struct {
		Name     string         `json:"name" yaml:"name"`
		Type     any            `json:"type" yaml:"type"`
		Nullable bool           `json:"nullable" yaml:"nullable"`
		Metadata map[string]any `json:"metadata" yaml:"metadata"`
	}
	sparkStruct struct {
		Type   string       `json:"type" yaml:"type"`
		Fields []sparkField `json:"fields" yaml:"fields"`
	}
	sparkArray struct {
		Type         string `json:"type" yaml:"type"`
		Element      any    `json:"elementType" yaml:"elementType"`
		ContainsNull bool   `json:"containsNull" yaml:"containsNull"`
	}
	sparkMap struct {
		Type         string `json:"type" yaml:"type"`
		Key          any    `json:"keyType" yaml:"keyType"`
		Value        any    `json:"valueType" yaml:"valueType"`
		ContainsNull bool   `json:"valueContainsNull" yaml:"valueContainsNull"`
	}
)

// Spark returns the type as a tree that a JSON or YAML encoder prints as Spark does.
func (t DataType) Spark() any {
	switch t.Name {
	case "array":
		return sparkArray{t.Name, t.Element.Spark(), true}
	case "map":
		return sparkMap{t.Name, t.Key.Spark(), t.Element.Spark(), true}
	case "struct":
		fields := make([]sparkField, len(t.Fields))
		for i, field := range t.Fields {
			fields[i] = sparkField{field.Name, field.Type.Spark(), !field.NotNull, map[string]any{}}
			if maps.Copy(fields[i].Metadata, field.Metadata); field.Comment != "" {
				fields[i].Metadata["comment"] = field.Comment
			}
		}
		return sparkStruct{t.Name, fields}
	}
	return t.Name
}
