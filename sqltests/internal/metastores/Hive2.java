import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.IHMSHandler;
import org.apache.hadoop.hive.metastore.RetryingHMSHandler;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves Hive 2.3's metastore on a port of loopback. Hive's own main class can only listen on all interfaces. */
public class Hive2 {
    public static void main(String[] args) throws Exception {
        HiveConf settings = new HiveConf(HiveMetaStore.HMSHandler.class);
        IHMSHandler handler = RetryingHMSHandler.getProxy(settings, new HiveMetaStore.HMSHandler("test", settings, false), false);
        TServerSocket socket = new TServerSocket(new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0])));
        TThreadPoolServer.Args server = new TThreadPoolServer.Args(socket).transportFactory(new TUGIContainingTransport.Factory());
        new TThreadPoolServer(server.processor(new TUGIBasedProcessor<>(handler))).serve();
    }
}
