package timeline

import (
	"bytes"
	"errors"
	"sync"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
)

// writtenSchema has the fields of Hudi's HoodieCommitMetadata that an insert fills. Readers resolve it against their own by name.
const writtenSchema = `{"type":"record","name":"HoodieCommitMetadata","namespace":"org.apache.hudi.avro.model","fields":[
{"name":"partitionToWriteStats","type":["null",{"type":"map","values":{"type":"array","items":{"type":"record","name":"HoodieWriteStat","fields":[
	{"name":"fileId","type":["null","string"]},
	{"name":"path","type":["null","string"]},
	{"name":"prevCommit","type":["null","string"]},
	{"name":"numWrites","type":["null","long"]},
	{"name":"numDeletes","type":["null","long"]},
	{"name":"numUpdateWrites","type":["null","long"]},
	{"name":"totalWriteBytes","type":["null","long"]},
	{"name":"totalWriteErrors","type":["null","long"]},
	{"name":"partitionPath","type":["null","string"]},
	{"name":"numInserts","type":["null","long"]},
	{"name":"fileSizeInBytes","type":["null","long"]}]}}}]},
{"name":"compacted","type":["null","boolean"]},
{"name":"extraMetadata","type":["null",{"type":"map","values":"string"}]},
{"name":"version","type":["int","null"]},
{"name":"operationType","type":["null","string"]}]}`

var parsedSchema = sync.OnceValue(func() *avro.Schema { return avro.MustParse(writtenSchema) })

// EncodeInsert returns the metadata of a commit that only begins file groups.
func EncodeInsert(m *Metadata) ([]byte, error) {
	stats := map[string][]map[string]any{}
	for _, w := range m.Writes {
		path := w.Name
		if w.Partition != "" {
			path = w.Partition + "/" + w.Name
		}
		stats[w.Partition] = append(stats[w.Partition], map[string]any{
			"fileId": w.ID, "path": path, "prevCommit": "null", "partitionPath": w.Partition, "numWrites": w.Rows, "numInserts": w.Rows,
			"numDeletes": int64(0), "numUpdateWrites": int64(0), "totalWriteErrors": int64(0), "totalWriteBytes": w.Bytes, "fileSizeInBytes": w.Bytes,
		})
	}
	var data bytes.Buffer
	writer, err := ocf.NewWriter(&data, parsedSchema())
	if err != nil {
		return nil, err
	}
	err = errors.Join(writer.Encode(map[string]any{
		"partitionToWriteStats": stats, "compacted": false, "version": int32(1), "operationType": "INSERT",
		"extraMetadata": map[string]string{schemaKey: m.Schema, signatureKey: m.Signature},
	}), writer.Close())
	return data.Bytes(), err
}
