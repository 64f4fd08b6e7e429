package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
)

// actions is what a reader needs of a commit, or of one file of a checkpoint. It does not change once made.
type actions struct {
	protocol *protocol
	metadata *metadata
	info     commitInfo
	files    []*fileAction
	sidecars []sidecar
}

type protocol struct {
	MinReaderVersion int      `json:"minReaderVersion"`
	ReaderFeatures   []string `json:"readerFeatures"`
}

type metadata struct {
	Description string `json:"description"`
	Format      struct {
		Provider string `json:"provider"`
	} `json:"format"`
	Schema           string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	Configuration    map[string]string `json:"configuration"`
}

// commitInfo may be any JSON, so what does not fit stays zero.
type commitInfo struct {
	Timestamp         int64          `json:"timestamp"`
	InCommitTimestamp int64          `json:"inCommitTimestamp"`
	Operation         string         `json:"operation"`
	Parameters        map[string]any `json:"operationParameters"`
	Metrics           map[string]any `json:"operationMetrics"`
}

// fileAction adds or removes a file.
type fileAction struct {
	// Path is a URI, and may be relative.
	Path string `json:"path"`
	// PartitionValues has "" for NULL.
	PartitionValues map[string]string `json:"partitionValues"`
	Size            int64             `json:"size"`
	DataChange      bool              `json:"dataChange"`
	Stats           string            `json:"stats"`
	Vector          *vector           `json:"deletionVector"`
	isRemoval       bool
}

type sidecar struct {
	Path string `json:"path"`
}

// parseActions reads one action a line, and passes over the kinds that change no rows.
func parseActions(data []byte) (_ *actions, size int, _ error) {
	const timesItsSize = 2
	parsed, decoder := &actions{}, json.NewDecoder(bytes.NewReader(data))
	for n := 1; ; n++ {
		var line struct {
			Add, Remove *fileAction
			MetaData    *metadata
			Protocol    *protocol
			Sidecar     *sidecar
			CommitInfo  json.RawMessage
		}
		err := decoder.Decode(&line)
		switch {
		case errors.Is(err, io.EOF) && n > 1:
			return parsed, timesItsSize * len(data), nil
		case errors.Is(err, io.EOF):
			return nil, 0, errors.New("it holds no action")
		case err != nil:
			return nil, 0, fmt.Errorf("action %d cannot be read: %w", n, err)
		case line.Add != nil:
			parsed.files = append(parsed.files, line.Add)
		case line.Remove != nil:
			parsed.files, line.Remove.isRemoval = append(parsed.files, line.Remove), true
		case line.MetaData != nil:
			parsed.metadata = line.MetaData
		case line.Protocol != nil:
			parsed.protocol = line.Protocol
		case line.Sidecar != nil:
			parsed.sidecars = append(parsed.sidecars, *line.Sidecar)
		case line.CommitInfo != nil:
			_ = json.Unmarshal(line.CommitInfo, &parsed.info)
		}
	}
}
