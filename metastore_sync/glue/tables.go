package glue

import (
	"cmp"
	"context"
	"maps"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	metastoresync "lancegate/metastore_sync"
)

const (
	namesInPage = 100
	// Athena and Spark keep a table's comment in this parameter, and Glue's console in the description.
	commentParameter = "comment"
	maxDescription   = 2048
)

func (c *client) Databases(ctx context.Context) (names []string, _ error) {
	pages := sdk.NewGetDatabasesPaginator(c.api, &sdk.GetDatabasesInput{CatalogId: c.catalog, MaxResults: aws.Int32(namesInPage)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(ctx, err)
		}
		for _, database := range page.DatabaseList {
			names = append(names, aws.ToString(database.Name))
		}
	}
	return names, nil
}

func (c *client) CreateDatabase(ctx context.Context, name string) error {
	_, err := c.api.CreateDatabase(ctx, &sdk.CreateDatabaseInput{CatalogId: c.catalog, DatabaseInput: &types.DatabaseInput{Name: &name}})
	return explainUnless(ctx, metastoresync.ErrExists, err)
}

func (c *client) Tables(ctx context.Context, database string) (tables []metastoresync.Table, _ error) {
	pages := sdk.NewGetTablesPaginator(c.api, &sdk.GetTablesInput{CatalogId: c.catalog, DatabaseName: &database, MaxResults: aws.Int32(namesInPage)})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, explain(ctx, err)
		}
		for _, stored := range page.TableList {
			tables = append(tables, tableOf(database, stored))
		}
	}
	return tables, nil
}

func (c *client) Table(ctx context.Context, database, name string) (metastoresync.Table, error) {
	reply, err := c.api.GetTable(ctx, &sdk.GetTableInput{CatalogId: c.catalog, DatabaseName: &database, Name: &name})
	if err != nil {
		return metastoresync.Table{}, explain(ctx, err)
	} else if reply.Table == nil {
		return metastoresync.Table{}, refusal("GetTable", "InternalServiceException", "it answered with no table")
	}
	return tableOf(database, *reply.Table), nil
}

func (c *client) CreateTable(ctx context.Context, table metastoresync.Table) error {
	_, err := c.api.CreateTable(ctx, &sdk.CreateTableInput{CatalogId: c.catalog, DatabaseName: &table.Database, TableInput: tableInput(table)})
	return explain(ctx, err)
}

// UpdateTable archives no version, since an account may hold only so many.
func (c *client) UpdateTable(ctx context.Context, table metastoresync.Table) error {
	stored, _ := table.Stored.(types.Table)
	_, err := c.api.UpdateTable(ctx, &sdk.UpdateTableInput{
		CatalogId: c.catalog, DatabaseName: &table.Database, TableInput: tableInput(table), VersionId: stored.VersionId, SkipArchive: new(true),
	})
	return explain(ctx, err)
}

func (c *client) DropTable(ctx context.Context, table metastoresync.Table) error {
	_, err := c.api.DeleteTable(ctx, &sdk.DeleteTableInput{CatalogId: c.catalog, DatabaseName: &table.Database, Name: &table.Name})
	return explainUnless(ctx, metastoresync.ErrNotFound, err)
}

func commentOf(stored types.Table) string {
	return cmp.Or(stored.Parameters[commentParameter], aws.ToString(stored.Description))
}

func tableOf(database string, stored types.Table) metastoresync.Table {
	parameters := cloned(stored.Parameters)
	delete(parameters, commentParameter)
	return metastoresync.Table{
		Database: database, Name: aws.ToString(stored.Name), Type: aws.ToString(stored.TableType), Comment: commentOf(stored),
		Storage: storageOf(stored.StorageDescriptor), PartitionKeys: columnsOf(stored.PartitionKeys), Parameters: parameters, Stored: stored,
	}
}

// tableInput has all that an update would otherwise erase.
func tableInput(table metastoresync.Table) *types.TableInput {
	stored, _ := table.Stored.(types.Table)
	input := &types.TableInput{
		Name: &table.Name, TableType: optional(table.Type), Parameters: cloned(table.Parameters),
		StorageDescriptor: descriptor(table.Storage, stored.StorageDescriptor), PartitionKeys: columnList(table.PartitionKeys, stored.PartitionKeys),
		Description: stored.Description, Owner: stored.Owner, Retention: stored.Retention, TargetTable: stored.TargetTable,
		LastAccessTime: stored.LastAccessTime, LastAnalyzedTime: stored.LastAnalyzedTime,
		ViewOriginalText: stored.ViewOriginalText, ViewExpandedText: stored.ViewExpandedText,
	}
	if table.Comment != "" {
		input.Parameters[commentParameter] = table.Comment
	}
	// A description that says something else than the comment is another's.
	if description := aws.ToString(stored.Description); (description == "" || description == commentOf(stored)) && len([]rune(table.Comment)) <= maxDescription {
		input.Description = optional(table.Comment)
	}
	return input
}

func storageOf(stored *types.StorageDescriptor) metastoresync.Storage {
	if stored == nil {
		return metastoresync.Storage{}
	}
	serde := cmp.Or(stored.SerdeInfo, &types.SerDeInfo{})
	return metastoresync.Storage{
		Location: aws.ToString(stored.Location), Columns: columnsOf(stored.Columns),
		InputFormat: aws.ToString(stored.InputFormat), OutputFormat: aws.ToString(stored.OutputFormat),
		Serde: aws.ToString(serde.SerializationLibrary), SerdeParameters: cloned(serde.Parameters),
	}
}

func descriptor(storage metastoresync.Storage, stored *types.StorageDescriptor) *types.StorageDescriptor {
	made := *cmp.Or(stored, &types.StorageDescriptor{NumberOfBuckets: -1})
	serde := *cmp.Or(made.SerdeInfo, &types.SerDeInfo{})
	serde.SerializationLibrary, serde.Parameters = optional(storage.Serde), cloned(storage.SerdeParameters)
	made.Location, made.Columns, made.SerdeInfo = optional(storage.Location), columnList(storage.Columns, made.Columns), &serde
	made.InputFormat, made.OutputFormat = optional(storage.InputFormat), optional(storage.OutputFormat)
	return &made
}

func columnsOf(stored []types.Column) (columns []metastoresync.Column) {
	for _, column := range stored {
		columns = append(columns, metastoresync.Column{Name: aws.ToString(column.Name), Type: aws.ToString(column.Type), Comment: aws.ToString(column.Comment)})
	}
	return columns
}

// columnList keeps the parameters of the columns that stay. It is never nil, since Athena fails on a table that lacks a list.
func columnList(columns []metastoresync.Column, stored []types.Column) []types.Column {
	parameters := map[string]map[string]string{}
	for _, column := range stored {
		parameters[aws.ToString(column.Name)] = column.Parameters
	}
	list := make([]types.Column, len(columns))
	for i, column := range columns {
		list[i] = types.Column{Name: &column.Name, Type: &column.Type, Comment: optional(column.Comment), Parameters: parameters[column.Name]}
	}
	return list
}

func cloned(parameters map[string]string) map[string]string {
	made := make(map[string]string, len(parameters))
	maps.Copy(made, parameters)
	return made
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
