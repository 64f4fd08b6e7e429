<?xml version="1.0" encoding="UTF-8"?>
<configuration>
  <property><name>javax.jdo.option.ConnectionURL</name><value>jdbc:derby:metastore;create=true</value></property>
  <property><name>datanucleus.schema.autoCreateAll</name><value>true</value></property>
  <property><name>metastore.schema.verification</name><value>false</value></property>
  <property><name>metastore.thrift.bind.host</name><value>${env.BIND_HOST}</value></property>
  <property><name>metastore.warehouse.dir</name><value>s3a://lake/warehouse</value></property>

  <!-- The defaults of these name classes that only a whole Hive has. -->
  <property><name>hive.async.log.enabled</name><value>false</value></property>
  <property><name>metastore.task.threads.always</name><value>org.apache.hadoop.hive.metastore.events.EventCleanerTask</value></property>
  <property><name>metastore.expression.proxy</name><value>org.apache.hadoop.hive.metastore.DefaultPartitionExpressionProxy</value></property>

  <property><name>fs.s3a.endpoint</name><value>${env.AWS_ENDPOINT_URL}</value></property>
  <property><name>fs.s3a.endpoint.region</name><value>${env.AWS_REGION}</value></property>
  <property><name>fs.s3a.path.style.access</name><value>true</value></property>
  <property><name>fs.s3a.aws.credentials.provider</name><value>com.amazonaws.auth.EnvironmentVariableCredentialsProvider</value></property>
</configuration>
