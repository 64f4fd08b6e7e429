// Package demo is a client that loads a made-up product catalogue and searches it.
package demo

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	rows      = 20000
	dimension = 64
)

// A product is one word of each group, and its vector is the sum of those words' vectors and some noise.
var wordGroups = [][]string{
	strings.Fields("red blue green black white amber silver violet"),
	strings.Fields("oak steel linen glass wool clay leather bamboo"),
	strings.Fields("lamp chair kettle rug vase shelf clock basket mirror stool"),
}

// catalogue returns the rows in COPY's text format.
func catalogue() io.Reader {
	random := rand.New(rand.NewPCG(1, 1))
	meanings := map[string][]float64{}
	for _, words := range wordGroups {
		for _, word := range words {
			for range dimension {
				meanings[word] = append(meanings[word], random.NormFloat64())
			}
		}
	}
	var data bytes.Buffer
	for id := 1; id <= rows; id++ {
		var title, elements []string
		for _, words := range wordGroups {
			title = append(title, words[random.IntN(len(words))])
		}
		for d := range dimension {
			x := random.NormFloat64()
			for _, word := range title {
				x += meanings[word][d]
			}
			elements = append(elements, fmt.Sprintf("%.3f", x))
		}
		fmt.Fprintf(&data, "%d\t%s\t%.2f\t[%s]\n", id, strings.Join(title, " "), 5+200*random.Float64(), strings.Join(elements, ","))
	}
	return &data
}

// Run connects to a server, makes table items, and prints each statement with its result.
func Run(ctx context.Context, address string, out io.Writer) error {
	connection, err := pgconn.Connect(ctx, "postgres://demo@"+address+"/demo?sslmode=disable")
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close(ctx) }()
	const search = "SELECT id, title FROM items\n  ORDER BY embedding <-> (SELECT embedding FROM items WHERE id = 42) LIMIT 5"
	for _, statement := range []string{
		fmt.Sprintf("CREATE TABLE items (id bigint, title text, price numeric(10,2), embedding vector(%d))", dimension),
		"COPY items FROM STDIN",
		"CREATE INDEX ON items USING ivf_rq (embedding vector_l2_ops) INCLUDE (id, title)",
		search,
		"EXPLAIN ANALYZE " + search,
	} {
		if err := show(ctx, connection, statement, out); err != nil {
			return err
		}
	}
	return nil
}

func show(ctx context.Context, connection *pgconn.PgConn, statement string, out io.Writer) error {
	var data io.Reader
	if strings.HasPrefix(statement, "COPY") {
		data = catalogue()
	}
	result, start := &pgconn.Result{}, time.Now()
	if data != nil {
		result.CommandTag, result.Err = connection.CopyFrom(ctx, data, statement)
	} else {
		result = connection.ExecParams(ctx, statement, nil, nil, nil, nil).Read()
	}
	if result.Err != nil {
		return result.Err
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintf(table, "\n=> %s;\n", statement)
	for _, row := range result.Rows {
		_, _ = fmt.Fprintf(table, "   %s\n", bytes.Join(row, []byte("\t")))
	}
	_, _ = fmt.Fprintf(table, "%s (%.1f ms)\n", result.CommandTag, time.Since(start).Seconds()*1000)
	return table.Flush()
}
