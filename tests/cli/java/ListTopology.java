import backtype.storm.utils.NimbusClient;
import backtype.storm.utils.Utils;
import java.nio.ByteBuffer;
import com.google.gson.ExclusionStrategy;
import com.google.gson.FieldAttributes;
import com.google.gson.GsonBuilder;

/** Stock's "list NAME" without byte buffers, on which its own printer fails from Java 16 on. */
public final class ListTopology implements ExclusionStrategy {
    private ListTopology() {}

    public static void main(String[] args) throws Exception {
        NimbusClient nimbus = NimbusClient.getConfiguredClient(Utils.readStormConfig());
        Object info = nimbus.getClient().getTopologyInfoByName(args[0]);
        GsonBuilder gson = new GsonBuilder().setExclusionStrategies(new ListTopology());
        System.out.println(gson.create().toJson(info));
        nimbus.close();
    }

    @Override
    public boolean shouldSkipField(FieldAttributes field) {
        return field.getDeclaredClass() == ByteBuffer.class;
    }

    @Override
    public boolean shouldSkipClass(Class<?> type) {
        return type == ByteBuffer.class;
    }
}
