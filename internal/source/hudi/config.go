package hudi

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

// The properties that are both read and written.
const (
	nameKey       = "hoodie.table.name"
	versionKey    = "hoodie.table.version"
	typeKey       = "hoodie.table.type"
	schemaKey     = "hoodie.table.create.schema"
	recordKeyKey  = "hoodie.table.recordkey.fields"
	partitionKey  = "hoodie.table.partition.fields"
	generatorKey  = "hoodie.table.keygenerator.type"
	hiveStyleKey  = "hoodie.datasource.write.hive_style_partitioning"
	urlEncodeKey  = "hoodie.datasource.write.partitionpath.urlencode"
	mergeModeKey  = "hoodie.record.merge.mode"
	payloadKey    = "hoodie.compaction.payload.class"
	strategyKey   = "hoodie.record.merge.strategy.id"
	timeZoneKey   = "hoodie.table.timeline.timezone"
	timelineKey   = "hoodie.timeline.path"
	historyKey    = "hoodie.timeline.history.path"
	populateKey   = "hoodie.populate.meta.fields"
	commitTimeKey = "hoodie.meta.fields.commit.time.enabled"
	modeKey       = "hoodie.meta.fields.mode"
	// creatorKey holds a random id in the tables that Lancegate has made.
	creatorKey = "lancegate.table.id"
)

// firstCompletionVersion is the first table version whose instants have completion times.
const firstCompletionVersion = 8

// config is a table's properties, checked.
type config struct {
	properties
	version int
	mode    mode
}

func parseConfig(data []byte) (c *config, err error) {
	c = &config{properties: parseProperties(data)}
	if c.properties[nameKey] == "" && c.properties[versionKey] == "" {
		return nil, sqlerr.Corrupt("hoodie.properties does not describe a table")
	} else if c.version, _ = strconv.Atoi(strings.TrimSpace(c.properties[versionKey])); !slices.Contains([]int{6, 8, 9, 10}, c.version) {
		return nil, sqlerr.Unsupported("Hudi table version %s is not supported", cmp.Or(c.properties[versionKey], "0")).WithHint("Versions 6, 8, 9 and 10 are.")
	}
	for _, known := range [][]string{
		{typeKey, "COPY_ON_WRITE", "MERGE_ON_READ"}, {"hoodie.table.base.file.format", "PARQUET", "LANCE"},
		{"hoodie.table.format", "NATIVE"}, {"hoodie.table.storage.layout", "DEFAULT"}, {"hoodie.bootstrap.base.path"},
	} {
		if value := strings.TrimSpace(c.properties[known[0]]); value != "" && !slices.Contains(known[1:], strings.ToUpper(value)) {
			return nil, errProperty(known[0], value)
		}
	}
	c.mode, err = modeOf(c.properties)
	return c, err
}

func errProperty(key, value string) *sqlerr.Error {
	return sqlerr.Unsupported("a Hudi table with %s=%s is not supported", key, value)
}

// generator returns the kind of key generator, such as SIMPLE, or "" if the table does not say.
func (c *config) generator() string {
	class := c.properties["hoodie.table.keygenerator.class"]
	if own, isHudis := strings.CutPrefix(class, "org.apache.hudi.keygen."); isHudis {
		class = strings.TrimSuffix(strings.TrimSuffix(own, "KeyGenerator"), "Avro")
	}
	return strings.TrimSuffix(strings.ToUpper(cmp.Or(class, c.properties[generatorKey])), "_AVRO")
}

// ordering says which of two versions of a record stays.
type ordering struct {
	// fields is empty if the later write always wins.
	fields []string
	// rowsAlwaysWin and deletesAlwaysWin are set if what a log holds beats the base file, whatever their order.
	rowsAlwaysWin, deletesAlwaysWin bool
}

const (
	eventTimePayload  = "org.apache.hudi.common.model.DefaultHoodieRecordPayload"
	commitTimePayload = "org.apache.hudi.common.model.OverwriteWithLatestAvroPayload"
	eventTimeStrategy = "eeb8d96f-b1e4-49fd-bbf8-28ac514178e5"
)

// ordering refuses the ways of merging that are Java code. Only a file group with logs needs it.
func (c *config) ordering() (o ordering, _ error) {
	o.fields = c.names("hoodie.table.ordering.fields")
	if len(o.fields) == 0 {
		o.fields = c.names("hoodie.table.precombine.field")
	}
	refuse := func(key string) error {
		return errProperty(key, c.properties[key]).WithHint(`Its base files can be read, under the table's name with "_ro" at the end.`)
	}
	const oldStrategyKey = "hoodie.compaction.record.merger.strategy"
	for key, value := range c.properties {
		if value != "" && (key == "hoodie.table.partial.update.mode" && value != "NONE" || strings.HasPrefix(key, "hoodie.record.merge.property.") ||
			key == oldStrategyKey && value != eventTimeStrategy && c.version < firstCompletionVersion) {
			return o, refuse(key)
		}
	}
	payload := cmp.Or(c.properties[payloadKey], commitTimePayload)
	switch mode := c.properties[mergeModeKey]; {
	case mode == "EVENT_TIME_ORDERING":
	case mode == "COMMIT_TIME_ORDERING":
		o.fields = nil
	case mode != "":
		return o, refuse(mergeModeKey)
	case payload != eventTimePayload && payload != commitTimePayload && payload != "org.apache.hudi.common.model.EventTimeAvroPayload":
		return o, refuse(payloadKey)
	default:
		// Hudi 0.x orders the logs among themselves, and leaves only their meeting with the base file to the payload.
		o.rowsAlwaysWin, o.deletesAlwaysWin = payload == commitTimePayload, true
	}
	return o, nil
}
