// Calls a server through the client that openapi-generator wrote. Prints an answer on each line.
import com.fasterxml.jackson.databind.ObjectMapper;
import java.math.BigDecimal;
import java.util.List;
import org.openapitools.client.ApiClient;
import org.openapitools.client.ApiException;
import org.openapitools.client.api.DefaultApi;
import org.openapitools.client.model.*;

public class OpenApi {
  static final ObjectMapper JSON = new ApiClient().getObjectMapper();

  public static void main(String[] args) throws Exception {
    var client = new ApiClient();
    client.updateBaseUri(args[0]);
    client.setRequestInterceptor(request -> request.header("Authorization", "Bearer " + args[1]));
    var api = new DefaultApi(client);

    print(neighboursByQuery(api, "caf\u00e9", List.of("w1", "c++", "new york")));
    var exact = new RankingOptionsInput().exact(true);
    var among = new RankingOptionsInput().among(List.of("w2", "w3"));
    for (var options : List.of(exact, among)) {
      print(api.neighbours(null, new FindNeighboursRequest().word("w1").k(2).options(options)));
    }
    var weighted = new TermInputAnyOf().word("w2").weight(BigDecimal.valueOf(2));
    var positive = List.of(new TermInput("w1"), new TermInput(weighted));
    print(api.mostSimilar(null, new FindMostSimilarRequest().positive(positive).k(2)));
    var values = api.vectors(null, new GetVectorsRequest().words(List.of("w1"))).getValues();
    var found = api.searchMany(null, new BatchSearchVectorRequest().vectors(values).k(1));
    print(found.getRankings().get(0));
    try {
      neighboursByQuery(api, "itally", null);
    } catch (ApiException refusal) {
      var error = JSON.readValue(refusal.getResponseBody(), Failure.class).getError();
      print(error.getUnknownWords().get(0).getSuggestions());
    }
  }

  static Object neighboursByQuery(DefaultApi api, String word, List<String> among)
      throws ApiException {
    return api.neighboursByQuery(word, 2, null, null, null, among, null, null, null, null, null);
  }

  static void print(Object value) throws Exception {
    System.out.write(JSON.writeValueAsBytes(value));
    System.out.println();
  }
}
