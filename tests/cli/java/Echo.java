/** Prints its arguments, then exits with the first as its status or sleeps "forever". */
public final class Echo {
    private Echo() {}

    public static void main(String[] args) throws InterruptedException {
        System.out.println(String.join("|", args));
        if (args[0].equals("forever")) {
            Thread.sleep(Long.MAX_VALUE);
        }
        int status = Integer.parseInt(args[0]);
        System.err.print("no line break");
        System.exit(status);
    }
}
