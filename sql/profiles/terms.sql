-- Each stratum's telling words and pairs of words, and its most typical texts.
-- A term scores its share of the stratum's texts times the logarithm of its lift: its part in their divergence from the
-- segment's texts. A text scores those of its terms, over the root of its length.
WITH texts AS MATERIALIZED (
    SELECT *, regexp_extract_all(lower(text), '\p{{L}}[\p{{L}}\p{{M}}\p{{N}}'']*[#+]*') AS words
    FROM rows
    WHERE text IS NOT NULL
),
tokens AS (
    SELECT id, stratum, segment, weight, unnest(words) AS word, unnest(words[2:]) AS next FROM texts
),
uses AS (
    SELECT DISTINCT id, stratum, segment, weight, unnest([word, word || ' ' || next]) AS term
    FROM tokens
    WHERE length(word) > 1 AND word NOT IN ({stop_words})
),
counts AS (
    SELECT stratum, segment, term, count(*) AS seen, sum(weight) AS held
    FROM uses
    WHERE split_part(term, ' ', 2) NOT IN ({stop_words})
    GROUP BY ALL
),
shares AS (
    SELECT
        stratum, term, seen, held,
        held / own.total AS share,
        sum(held) OVER (PARTITION BY segment, term) / whole.total AS overall_share
    FROM counts
    JOIN (SELECT stratum, sum(weight) AS total FROM texts GROUP BY ALL) AS own USING (stratum)
    JOIN (SELECT segment, sum(weight) AS total FROM texts GROUP BY ALL) AS whole USING (segment)
),
lifted AS (
    SELECT * FROM shares WHERE seen > 1 AND share > 1.1 * overall_share
),
terms AS (
    SELECT lifted.*, round(share * ln(share / overall_share), 9) AS score
    FROM lifted
    -- A pair is telling only if each of its words is.
    SEMI JOIN lifted AS head ON head.stratum = lifted.stratum AND head.term = split_part(lifted.term, ' ', 1)
    SEMI JOIN lifted AS tail ON tail.stratum = lifted.stratum AND tail.term = split_part(lifted.term, ' ', -1)
    WHERE NOT regexp_full_match(term, 'not?|cannot|\w+n''t')
    QUALIFY row_number() OVER (PARTITION BY stratum ORDER BY score DESC, length(term) DESC, term) <= {most_terms}
),
examples AS (
    SELECT stratum, text, max(round(coalesce(total, 0) / sqrt(len(words) + 8), 9)) AS score
    FROM texts
    LEFT JOIN (SELECT id, sum(score) AS total FROM uses JOIN terms USING (stratum, term) GROUP BY id) USING (id)
    GROUP BY stratum, text
    QUALIFY row_number() OVER (PARTITION BY stratum ORDER BY score DESC, text) <= {most_examples}
)
SELECT stratum, 'term' AS kind, term AS level, score, held, share, overall_share FROM terms
UNION ALL
SELECT stratum, 'example', text, score, NULL, NULL, NULL FROM examples
ORDER BY stratum, kind DESC, score DESC, length(level) DESC, level
