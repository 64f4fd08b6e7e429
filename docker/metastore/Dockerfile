FROM maven:3.9-eclipse-temurin-17 AS jars
WORKDIR /source
COPY pom.xml .
RUN mvn --quiet --batch-mode dependency:copy-dependencies -DincludeScope=runtime -DoutputDirectory=/opt/hive/lib

FROM eclipse-temurin:17-jre
COPY --from=jars /opt/hive/lib /opt/hive/lib
COPY hive-site.xml /opt/hive/conf/
RUN install --directory --owner=10001 --group=10001 /data && useradd --uid 10001 --no-create-home hive
USER 10001:10001
WORKDIR /data
