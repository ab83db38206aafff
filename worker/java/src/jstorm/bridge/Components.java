package jstorm.bridge;

import backtype.storm.generated.ComponentObject;
import backtype.storm.generated.GlobalStreamId;
import backtype.storm.generated.Grouping;
import backtype.storm.generated.JavaObject;
import backtype.storm.generated.ShellComponent;
import backtype.storm.generated.StormTopology;
import backtype.storm.grouping.CustomStreamGrouping;
import backtype.storm.spout.ShellSpout;
import backtype.storm.task.ShellBolt;
import backtype.storm.utils.Utils;
import backtype.storm.utils.WorkerClassLoader;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.nio.ByteBuffer;
import java.util.List;

/** Makes the user's objects, one at a time: deserializing a Trident node edits a map that all tasks share. */
final class Components {
    private Components() {}

    static synchronized Object component(StormTopology topology, String name) throws ReflectiveOperationException {
        boolean isSpout = topology.get_spouts().containsKey(name);
        ComponentObject spec =
                isSpout ? topology.get_spouts().get(name).get_spout_object() : topology.get_bolts().get(name).get_bolt_object();
        Object object = Utils.getSetComponentObject(spec, WorkerClassLoader.getInstance());
        if (object instanceof ShellComponent) {
            return isSpout ? new ShellSpout((ShellComponent) object) : new ShellBolt((ShellComponent) object);
        }
        return object instanceof JavaObject ? construct((JavaObject) object) : object;
    }

    static synchronized CustomStreamGrouping grouping(StormTopology topology, GlobalStreamId stream, String consumer)
            throws ReflectiveOperationException {
        Grouping spec = topology.get_bolts().get(consumer).get_common().get_inputs().get(stream);
        return (CustomStreamGrouping)
                (spec.is_set_custom_object() ? construct(spec.get_custom_object()) : Utils.javaDeserialize(spec.get_custom_serialized()));
    }

    static Class<?> load(String name) throws ClassNotFoundException {
        return Class.forName(name, true, Thread.currentThread().getContextClassLoader());
    }

    /** Whether the object's class or one of its supertypes has this name, which the API jar may lack. */
    static boolean isA(Object object, String name) {
        try {
            return Class.forName(name, false, Thread.currentThread().getContextClassLoader()).isInstance(object);
        } catch (ClassNotFoundException absent) {
            return false;
        }
    }

    private static Object construct(JavaObject spec) throws ReflectiveOperationException {
        List<?> unions = spec.get_args_list();
        Object[] args = new Object[unions.size()];
        for (int i = 0; i < args.length; i++) {
            // By reflection, since the method is declared by a class that some builds relocate.
            Object value = unions.get(i).getClass().getMethod("getFieldValue").invoke(unions.get(i));
            args[i] = value instanceof ByteBuffer ? unions.get(i).getClass().getMethod("get_binary_arg").invoke(unions.get(i)) : value;
        }
        for (Constructor<?> constructor : load(spec.get_full_class_name()).getConstructors()) {
            if (accepts(MethodType.methodType(void.class, constructor.getParameterTypes()).wrap(), args)) {
                return constructor.newInstance(args);
            }
        }
        throw new NoSuchMethodException(spec.get_full_class_name() + " has no public constructor for " + unions);
    }

    private static boolean accepts(MethodType parameters, Object[] args) {
        boolean fits = parameters.parameterCount() == args.length;
        for (int i = 0; fits && i < args.length; i++) {
            fits = parameters.parameterType(i).isInstance(args[i]);
        }
        return fits;
    }
}
