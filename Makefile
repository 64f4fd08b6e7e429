GOLANGCI_LINT_VERSION := v2.15.0
JDBC_VERSION := 42.7.15
HUDI_VERSIONS := 0.15.0 1.2.0
FORMAT_JARS := io.delta:delta-spark_2.13:4.0.0 io.delta:delta-storage:4.0.0 org.apache.iceberg:iceberg-spark-runtime-4.0_2.13:1.10.0
PREFIX ?= $(HOME)/.local
DIST ?= dist
RELEASE = lancegate-$(shell git describe --tags --always --dirty 2>/dev/null || echo devel)-$(shell go env GOOS)-$(shell go env GOARCH)
# The real peers and the linters are installed here, each on first use.
PEERS := $(CURDIR)/.peers
CONDA ?= $(firstword $(shell command -v micromamba mamba conda) micromamba)

.PHONY: build install dist demo test race fuzz soak interop interop-slow bench lint generate peers

build:
	go build -o bin/lancegate ./cmd/lancegate

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install bin/lancegate "$(DESTDIR)$(PREFIX)/bin/"

dist: build
	mkdir -p "$(DIST)"
	tar --create --gzip --file "$(DIST)/$(RELEASE).tar.gz" --owner=0 --group=0 --transform 's|^|$(RELEASE)/|' bin/lancegate README.md docs
	cd "$(DIST)" && sha256sum "$(RELEASE).tar.gz" > "$(RELEASE).tar.gz.sha256"

demo: build
	rm -rf .demo
	bin/lancegate demo .demo

test:
	go test ./...
	go test -tags purego ./knn/... ./pushdown/internal/filter

race:
	go test -race -timeout 2h ./...

fuzz:
	sqltests/fuzz.sh 5m

soak: $(PEERS)/seaweedfs/done
	go test -tags interop -count=1 -timeout 40m -v ./sqltests/interop/soak -soak 20m

interop: peers
	go test -tags interop -count=1 -timeout 20m ./sqltests/interop/...

interop-slow: $(PEERS)/postgres/done $(PEERS)/postgres17/done $(PEERS)/superset/done
interop-slow: $(PEERS)/python/done $(PEERS)/hudi-spark/done $(HUDI_VERSIONS:%=$(PEERS)/hudi/hudi-spark3.5-bundle_2.12-%.jar)
interop-slow: $(PEERS)/formats-spark/done $(PEERS)/formats-jars/done $(PEERS)/formats/done $(PEERS)/spark/done
	go test -tags interop,slow -count=1 -timeout 30m -run TestSparkWithEachFormat ./sqltests/interop/metastore
	go test -tags interop,slow -count=1 -timeout 30m -run TestSpark ./sqltests/interop/formats
	go test -tags interop,slow -count=1 -timeout 30m -run TestSuperset ./sqltests/interop
	go test -tags interop,slow -count=1 -timeout 60m -run TestSpark ./sqltests/interop/hudi

bench: $(PEERS)/spark/done $(PEERS)/metastore/done $(PEERS)/hive4/done
bench: build $(PEERS)/python/done $(PEERS)/postgres/done $(patsubst %,$(PEERS)/vectors/%/done,fashion words sentences million)
	go test -run '^$$' -bench . -benchtime 200ms ./knn/internal/kernel ./pushdown/internal/filter
	go test -tags bench -run '^$$' -bench . -benchtime 1x -timeout 6h -v ./sqltests/bench

lint: $(PEERS)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION) $(PEERS)/linters/done $(PEERS)/shellcheck/done
	go vet -tags interop,slow,bench ./...
	"$<" run
	"$(PEERS)/linters/bin/ruff" check sqltests indexes/spark
	"$(PEERS)/linters/bin/ruff" format --check sqltests indexes/spark
	"$(PEERS)/linters/bin/mypy" --strict --ignore-missing-imports sqltests/bench sqltests/internal indexes/spark
	"$(PEERS)/shellcheck/bin/shellcheck" .ci/run sqltests/fuzz.sh
	"$(PEERS)/linters/bin/hadolint" docker/Dockerfile docker/metastore/Dockerfile

# Needs protoc. The generated files are committed.
generate:
	GOBIN="$(PEERS)/bin" go install google.golang.org/protobuf/cmd/protoc-gen-go
	PATH="$(PEERS)/bin:$$PATH" go generate ./...

peers: $(PEERS)/python/done $(PEERS)/postgres/done $(PEERS)/node/done $(PEERS)/seaweedfs/done
peers: $(PEERS)/postgres17/done $(PEERS)/clients/done $(PEERS)/odbc/done $(PEERS)/jdbc/postgresql.jar
peers: $(PEERS)/langchain/done $(PEERS)/dbt/done $(PEERS)/spark/done
peers: $(PEERS)/metastore/done $(PEERS)/hive4/done $(PEERS)/compose/done
peers bench: $(PEERS)/formats/done

$(PEERS)/formats/done: sqltests/peers/formats-requirements.txt
$(PEERS)/formats-spark/done: sqltests/peers/formats-spark-requirements.txt
$(PEERS)/python/done: sqltests/peers/requirements.txt
$(PEERS)/linters/done: sqltests/peers/lint-requirements.txt
$(PEERS)/clients/done: sqltests/peers/client-requirements.txt
$(PEERS)/langchain/done: sqltests/peers/langchain-requirements.txt
$(PEERS)/dbt/done: sqltests/peers/dbt-requirements.txt
$(PEERS)/bench/done: sqltests/peers/bench-requirements.txt
$(PEERS)/superset/done: sqltests/peers/superset-requirements.txt
$(PEERS)/hudi-spark/done: sqltests/peers/hudi-spark-requirements.txt
$(PEERS)/spark/done: sqltests/peers/spark-requirements.txt
$(PEERS)/metastore/done: sqltests/peers/metastore-requirements.txt
$(PEERS)/formats/done $(PEERS)/formats-spark/done \
$(PEERS)/metastore/done $(PEERS)/hudi-spark/done $(PEERS)/python/done $(PEERS)/linters/done $(PEERS)/clients/done $(PEERS)/langchain/done $(PEERS)/dbt/done $(PEERS)/bench/done $(PEERS)/superset/done $(PEERS)/spark/done:
	python3 -m venv "$(@D)"
	"$(@D)/bin/pip" install --quiet --requirement "$<"
	touch "$@"

$(PEERS)/postgres/done: PACKAGES := postgresql=18 pgvector=0.8.1
$(PEERS)/shellcheck/done: PACKAGES := shellcheck
$(PEERS)/postgres17/done: PACKAGES := postgresql=17 pgvector=0.8.1
$(PEERS)/odbc/done: PACKAGES := psqlodbc=17 pyodbc=5 python=3.11
$(PEERS)/compose/done: PACKAGES := docker-compose=5
$(PEERS)/seaweedfs/done: PACKAGES := seaweedfs=4.18
$(PEERS)/spacy-model/done: PACKAGES := --no-deps spacy-model-en_core_web_lg=3.8
$(PEERS)/postgres/done $(PEERS)/postgres17/done $(PEERS)/odbc/done $(PEERS)/shellcheck/done $(PEERS)/seaweedfs/done $(PEERS)/compose/done $(PEERS)/spacy-model/done:
	rm -rf "$(@D)"
	"$(CONDA)" create --yes --quiet --prefix "$(@D)" --override-channels --channel conda-forge $(PACKAGES)
	touch "$@"

$(PEERS)/jdbc/postgresql.jar:
	mvn --quiet --batch-mode dependency:copy -Dartifact=org.postgresql:postgresql:$(JDBC_VERSION) -DoutputDirectory="$(@D)"
	mv "$(@D)/postgresql-$(JDBC_VERSION).jar" "$@"

$(PEERS)/hudi/hudi-spark3.5-bundle_2.12-%.jar:
	mvn --quiet --batch-mode dependency:copy -Dartifact=org.apache.hudi:hudi-spark3.5-bundle_2.12:$* -DoutputDirectory="$(@D)"

$(PEERS)/hive4/done: docker/metastore/pom.xml
	rm -rf "$(@D)"
	mvn --quiet --batch-mode --file "$<" dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory="$(@D)"
	touch "$@"

$(PEERS)/formats-jars/done:
	for jar in $(FORMAT_JARS); do mvn --quiet --batch-mode dependency:copy -Dartifact=$$jar -DoutputDirectory="$(@D)" || exit; done
	touch "$@"

$(PEERS)/node/done:
	mkdir -p "$(@D)"
	npm install --prefix "$(@D)" --silent --no-audit --no-fund @lancedb/lancedb@0.39.0 apache-arrow@18
	touch "$@"

# Debian's packages are only unpacked, so this needs apt's package lists but not root.
$(PEERS)/dataset-fashion-mnist/done $(PEERS)/wordnet-base/done:
	mkdir -p "$(@D)"
	cd "$(@D)" && { apt-get download $(notdir $(@D)) || { apt-get update && apt-get download $(notdir $(@D)); }; }
	cd "$(@D)" && dpkg-deb --extract ./*.deb .
	touch "$@"

$(PEERS)/vectors/fashion/done: $(PEERS)/dataset-fashion-mnist/done
$(PEERS)/vectors/words/done: $(PEERS)/spacy-model/done
$(PEERS)/vectors/sentences/done: $(PEERS)/wordnet-base/done
$(PEERS)/vectors/%/done: | $(PEERS)/bench/done
	"$(PEERS)/bench/bin/python" sqltests/bench/vector_sets.py $* "$(dir $^)" "$(@D)"
	touch "$@"

$(PEERS)/bin/golangci-lint-$(GOLANGCI_LINT_VERSION):
	GOBIN="$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv "$(@D)/golangci-lint" "$@"
