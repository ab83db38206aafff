package clojure.lang;
public class Atom { public Atom(Object state) {} }
