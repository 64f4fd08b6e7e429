"""Lists a database through Lance's own namespace client, reads each table, and declares and writes one more.

Usage: lance_namespace_client.py METASTORE_URI DATABASE FOLDER
"""

import os
import sys

import lance
import pyarrow as pa
from lance_namespace import DeclareTableRequest, DescribeTableRequest, LanceNamespace, ListTablesRequest
from lance_namespace_impls.glue import GlueNamespace
from lance_namespace_impls.hive2 import Hive2Namespace


def main() -> None:
    uri, database, folder = sys.argv[1:]
    namespace: LanceNamespace
    if uri == "glue":
        namespace = GlueNamespace(endpoint=os.environ["AWS_ENDPOINT_URL"], region=os.environ["AWS_REGION"])
    else:
        namespace = Hive2Namespace(uri=uri)
    for name in namespace.list_tables(ListTablesRequest(id=[database])).tables:
        location = namespace.describe_table(DescribeTableRequest(id=[database, name])).location
        print(name, lance.dataset(location).to_table(columns=["id", "embedding"]).to_pylist())
    lance.write_dataset(pa.table({"id": [7]}), folder)
    namespace.declare_table(DeclareTableRequest(id=[database, "declared"], location="file://" + folder))


main()
