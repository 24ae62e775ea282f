// Posts a body twice with the JDK's client, whole and then in chunks, and prints each answer.
// By default that client offers to upgrade each request to HTTP/2.
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.List;

public class Post {
  public static void main(String[] args) throws Exception {
    var client = HttpClient.newHttpClient();
    var request = HttpRequest.newBuilder(URI.create(args[0]));
    request.header("Authorization", "Bearer " + args[1]);
    var whole = BodyPublishers.ofString(args[2]);
    for (var body : List.of(whole, BodyPublishers.fromPublisher(whole))) {
      System.out.write(client.send(request.POST(body).build(), BodyHandlers.ofByteArray()).body());
      System.out.println();
    }
  }
}
