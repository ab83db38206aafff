package backtype.storm.generated;
import java.util.*;
public abstract class JavaObject { public abstract String get_full_class_name(); public abstract List<?> get_args_list(); }
