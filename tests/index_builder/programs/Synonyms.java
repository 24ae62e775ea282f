// Loads synonym rules into Lucene, and prints the query that it makes of each typed text.
// The arguments come in threes: a set-up, a file of rules, and a file with a text on each line.
// Each output line is the number of the three, then a tab and "term^boost" for each alternative.
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.lucene.analysis.Analyzer;
import org.apache.lucene.analysis.custom.CustomAnalyzer;
import org.apache.lucene.index.Term;
import org.apache.lucene.search.*;
import org.apache.lucene.util.QueryBuilder;

public class Synonyms {
  public static void main(String[] args) throws Exception {
    var out = new PrintStream(System.out, false, "UTF-8");
    for (int at = 0; at < args.length; at += 3) {
      var builder = new Builder(analyzer(args[at], Path.of(args[at + 1])));
      builder.setAutoGenerateMultiTermSynonymsPhraseQuery(true);
      for (var text : Files.readAllLines(Path.of(args[at + 2]))) {
        var found = alternatives(builder.createBooleanQuery("field", text), 1);
        out.println(at / 3 + "\t" + found.collect(Collectors.joining("\t")));
      }
    }
    out.flush();
  }

  // The factory is what Solr's schema names, and it reads the file with SolrSynonymParser.
  // "plain" reads rules with the standard analyser; "weighted" is the set-up that the docs give.
  static Analyzer analyzer(String setUp, Path rules) throws Exception {
    var settings = new HashMap<>(switch (setUp) {
      case "plain" -> Map.of("analyzer", "org.apache.lucene.analysis.standard.StandardAnalyzer");
      default -> Map.of("tokenizerFactory", WHITESPACE, "ignoreCase", "true");
    });
    settings.put("synonyms", rules.getFileName().toString());
    return CustomAnalyzer.builder(rules.getParent())
        .withTokenizer("standard")
        .addTokenFilter("lowercase")
        .addTokenFilter("synonymGraph", settings)
        .addTokenFilter("delimitedBoost")
        .build();
  }

  static final String WHITESPACE = "org.apache.lucene.analysis.core.WhitespaceTokenizerFactory";

  static Stream<String> alternatives(Query query, float boost) {
    if (query instanceof BoostQuery boosted) {
      return alternatives(boosted.getQuery(), boost * boosted.getBoost());
    }
    if (query instanceof BooleanQuery any) {
      return any.clauses().stream().flatMap(clause -> alternatives(clause.getQuery(), boost));
    }
    if (query instanceof PhraseQuery phrase) {
      var words = Stream.of(phrase.getTerms()).map(Term::text);
      return Stream.of(words.collect(Collectors.joining(" ")) + "^" + boost);
    }
    if (query instanceof TermQuery term) {
      return Stream.of(term.getTerm().text() + "^" + boost);
    }
    return Stream.empty();
  }

  // A SynonymQuery hides its boosts, so once Lucene has accepted them they are put in the open.
  static class Builder extends QueryBuilder {
    Builder(Analyzer analyzer) {
      super(analyzer);
    }

    @Override
    protected Query newSynonymQuery(TermAndBoost[] terms) {
      super.newSynonymQuery(terms);
      var any = new BooleanQuery.Builder();
      for (var each : terms) {
        any.add(new BoostQuery(new TermQuery(each.term), each.boost), BooleanClause.Occur.SHOULD);
      }
      return any.build();
    }
  }
}
