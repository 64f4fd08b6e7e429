package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"lancegate/internal/access"
)

const configFlag = "config"

// applyConfig gives each flag that is still unset its value from the file that --config names, if the verb has that flag.
func applyConfig(flags *pflag.FlagSet) error {
	flag := flags.Lookup(configFlag)
	if flag == nil || flag.Value.String() == "" {
		return nil
	}
	text, err := os.ReadFile(flag.Value.String())
	if err == nil {
		err = applySettings(flags, text)
	}
	if err != nil {
		return fmt.Errorf("--config %s: %w", flag.Value, err)
	}
	return nil
}

// applySettings takes a YAML mapping from the names of flags to values, or for a flag that repeats to lists.
func applySettings(flags *pflag.FlagSet, text []byte) error {
	settings, err := access.ParseDocument(text)
	if settings == nil {
		return err
	}
	isSeen := map[string]bool{}
	if settings.Kind != yaml.MappingNode {
		return fmt.Errorf(`line %d: expected lines such as "cache-size: 4GiB"`, settings.Line)
	}
	for i := 0; i < len(settings.Content); i += 2 {
		key := settings.Content[i]
		flag := flags.Lookup(key.Value)
		if flag == nil || flag.Name == configFlag {
			return fmt.Errorf("line %d: there is no setting %q; the names are those of the flags in --help", key.Line, key.Value)
		} else if isSeen[flag.Name] {
			return fmt.Errorf("line %d: %s is set twice", key.Line, flag.Name)
		} else if err := applySetting(flag, settings.Content[i+1]); err != nil {
			return fmt.Errorf("line %d: %s: %w", key.Line, flag.Name, err)
		}
		isSeen[flag.Name] = true
	}
	return nil
}

func applySetting(flag *pflag.Flag, given *yaml.Node) error {
	values := []*yaml.Node{given}
	if _, repeats := flag.Value.(pflag.SliceValue); repeats && given.Kind == yaml.SequenceNode {
		values = given.Content
	}
	for _, value := range values {
		text, isOn := value.Value, false
		if flag.Value.Type() == "bool" && value.Decode(&isOn) == nil {
			text = fmt.Sprint(isOn) // YAML also has yes, no, on and off
		}
		if value.Kind != yaml.ScalarNode || value.Tag == "!!null" {
			return fmt.Errorf("it takes one %s", flag.Value.Type())
		} else if flag.Changed {
			continue
		} else if err := flag.Value.Set(text); err != nil {
			return err
		}
	}
	return nil
}
