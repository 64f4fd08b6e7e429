# A lake on S3 behind a gateway, registered in a Hive Metastore and attached to a PostgreSQL. See docs/docker.md.
name: lancegate

x-aws: &aws
  AWS_ACCESS_KEY_ID: lake
  AWS_SECRET_ACCESS_KEY: ${PASSWORD:?set PASSWORD, which all the services then use}
  AWS_REGION: us-east-1
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_EC2_METADATA_DISABLED: "true"

x-lancegate: &lancegate
  build: {context: .., dockerfile: docker/Dockerfile}
  entrypoint: [lancegate]
  environment: *aws

x-seaweedfs: &seaweedfs
  image: chrislusf/seaweedfs:4.18

x-postgres: &postgres
  image: pgvector/pgvector:0.8.1-pg18

x-patient: &patient
  interval: 2s
  start_period: 2m

services:
  s3:
    <<: *seaweedfs
    entrypoint: [weed]
    command: >-
      server -dir=/data -ip=s3 -ip.bind=0.0.0.0 -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024
      -volume.max=64 -volume.minFreeSpace=100MiB -filer.localSocket=/data/filer.sock -s3 -s3.port.iceberg=0 -s3.localSocket=/data/s3.sock
    environment: *aws
    volumes: [s3:/data]
    healthcheck:
      <<: *patient
      test: [CMD, wget, -q, -O, /dev/null, "http://s3:8333/healthz"]

  bucket:
    <<: *seaweedfs
    entrypoint: [sh, -c]
    command: ["echo s3.bucket.create -name lake | weed shell -master=s3:9333"]
    depends_on: {s3: {condition: service_healthy}}

  sample:
    <<: *lancegate
    command:
      - sql
      - s3://lake/tables
      - >-
        CREATE TABLE IF NOT EXISTS items AS
        SELECT id, 'item ' || id AS title, ARRAY[id, sin(id), cos(id)]::vector(3) AS embedding FROM generate_series(1, 10000) id;
        CREATE INDEX IF NOT EXISTS nearest ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (id, title)
    depends_on: {bucket: {condition: service_completed_successfully}}

  gateway:
    <<: *lancegate
    command: serve s3://lake/tables --listen 0.0.0.0:5432 --monitor 0.0.0.0:9187
    environment:
      <<: *aws
      LANCEGATE_PASSWORD: ${PASSWORD}
    ports: ["127.0.0.1:5433:5432"]
    stop_grace_period: 30s
    depends_on: {sample: {condition: service_completed_successfully}}
    healthcheck:
      <<: *patient
      test: [CMD, bash, -c, ": < /dev/tcp/gateway/5432"]

  metastore:
    build: metastore
    entrypoint: [java]
    command: --add-opens=java.base/java.net=ALL-UNNAMED -cp /opt/hive/conf:/opt/hive/lib/* org.apache.hadoop.hive.metastore.HiveMetaStore -p 9083
    environment:
      <<: *aws
      BIND_HOST: 0.0.0.0
    volumes: [metastore:/data]
    depends_on: {bucket: {condition: service_completed_successfully}}
    healthcheck:
      <<: *patient
      test: [CMD, bash, -c, ": < /dev/tcp/metastore/9083"]

  sync:
    <<: *lancegate
    command: sync push s3://lake/tables --lake-uri s3a://lake/tables --metastore thrift://metastore:9083 --database lake --prune --every 30s
    depends_on:
      sample: {condition: service_completed_successfully}
      metastore: {condition: service_healthy}

  postgres:
    <<: *postgres
    environment:
      POSTGRES_PASSWORD: ${PASSWORD}
    ports: ["127.0.0.1:5432:5432"]
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      <<: *patient
      test: [CMD, pg_isready, -h, 127.0.0.1]

  # No image has both lancegate and psql, so the SQL passes through a volume.
  print-fdw:
    <<: *lancegate
    entrypoint: [sh, -c]
    command: ["lancegate fdw --server gateway:5432 > /exchange/attach.sql"]
    environment:
      LANCEGATE_PASSWORD: ${PASSWORD}
    volumes: [exchange:/exchange]

  attach:
    <<: *postgres
    entrypoint: [psql]
    command: [-v, ON_ERROR_STOP=1, -c, CREATE EXTENSION IF NOT EXISTS vector, -f, /exchange/attach.sql]
    environment:
      PGHOST: postgres
      PGUSER: postgres
      PGPASSWORD: ${PASSWORD}
    volumes: [exchange:/exchange]
    depends_on:
      print-fdw: {condition: service_completed_successfully}
      gateway: {condition: service_healthy}
      postgres: {condition: service_healthy}

volumes:
  s3:
  metastore:
  postgres:
  exchange:
