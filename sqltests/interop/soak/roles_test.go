//go:build interop

package soak

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const items, accounts, balance = 20_000, 100, 1000

// An item's vector is its remainders by these. Distances of small integers are exact, so answers can be compared as text.
var divisors = []int{23, 29, 31, 37, 41, 43, 47, 53}

var setUp = []string{
	"CREATE TABLE items AS SELECT id, mod(id, 10) AS kind, ARRAY[mod(id, 23), mod(id, 29), mod(id, 31), mod(id, 37), mod(id, 41), mod(id, 43), mod(id, 47), mod(id, 53)]::vector(8) AS v " +
		"FROM generate_series(1, " + strconv.Itoa(items) + ") id",
	"CREATE INDEX ON items USING ivf_rq (v vector_l2_ops) INCLUDE (id, kind)",
	"CREATE TABLE accounts (id int PRIMARY KEY, balance int)",
	fmt.Sprintf("INSERT INTO accounts SELECT generate_series(1, %d), %d", accounts, balance),
	"CREATE TABLE notes (client int, serial int, v vector(2), PRIMARY KEY (client, serial))",
	"INSERT INTO notes SELECT 0, n, ARRAY[0, n] FROM generate_series(1, 100) n",
	"CREATE INDEX ON notes USING ivf_rq (v vector_l2_ops) INCLUDE (client, serial)",
	"CREATE TABLE events (client int, serial int, v vector(2)) USING hudi",
}

// search takes any ten rows of the right kind in the right order from an approximate search, and only the nearest from an exact one.
func (c *client) search() error {
	const k = 10
	query, kind, isExact := make([]int, len(divisors)), c.random.IntN(10), c.random.IntN(4) == 0
	for i, divisor := range divisors {
		query[i] = c.random.IntN(divisor)
	}
	distance := func(id int) (sum int) {
		for i, divisor := range divisors {
			sum += (id%divisor - query[i]) * (id%divisor - query[i])
		}
		return sum
	}
	found, err := c.rows("SET lancegate.recall = %s; SELECT id FROM items WHERE kind = %d ORDER BY v <-> '%s' LIMIT %d",
		map[bool]string{true: "1", false: "DEFAULT"}[isExact], kind, strings.ReplaceAll(fmt.Sprint(query), " ", ","), k)
	if err != nil {
		return err
	}
	var distances, nearest []int
	for _, row := range slices.Compact(slices.Clone(found)) {
		if id, _ := strconv.Atoi(row); id > 0 && id%10 == kind {
			distances = append(distances, distance(id))
		}
	}
	for id := cmp.Or(kind, 10); id <= items && isExact; id += 10 {
		nearest = append(nearest, distance(id))
	}
	if slices.Sort(nearest); len(distances) != k || !slices.IsSorted(distances) || isExact && !slices.Equal(distances, nearest[:k]) {
		return fmt.Errorf("a search for %v of kind %d found %v", query, kind, found)
	}
	return nil
}

func (c *client) analyse() error {
	last, total := 1+c.random.IntN(items), 0
	for id := 1; id <= last; id++ {
		total += min(id%10, 1) * id
	}
	return errors.Join(
		c.expect([]string{strconv.Itoa(total)}, "SELECT sum(s) FROM (SELECT sum(i.id) AS s FROM items i JOIN accounts a ON a.id = i.kind WHERE i.id <= %d GROUP BY a.id) t", last),
		c.expect([]string{fmt.Sprintf("%d|%d", accounts, accounts*balance)}, "SELECT count(*), sum(balance) FROM accounts"),
	)
}

// insert is one row of notes or of events.
type insert struct {
	table          string
	client, serial int
}

type fate int

const (
	refused fate = iota
	committed
	unknown
)

// insert also looks for its row at once.
func (c *client) insert() error {
	c.serial++
	row := insert{table: []string{"events", "notes"}[min(c.id%5, 1)], client: c.id, serial: c.serial}
	_, err := c.rows("INSERT INTO %s (client, serial, v) VALUES (%d, %d, '[%[2]d,%[3]d]')", row.table, c.id, c.serial)
	c.lock.Lock()
	c.inserts[row] = map[string]fate{"": committed, "08007": unknown}[codeOf(err)]
	if c.lock.Unlock(); err != nil {
		return err
	}
	return c.expect([]string{fmt.Sprintf("%d|%d", c.id, c.serial)}, "SET lancegate.recall = 1; SELECT client, serial FROM %s ORDER BY v <-> '[%d,%d]' LIMIT 1", row.table, c.id, c.serial)
}

// checkInserts wants each row that was committed once, and none that was refused or abandoned.
func (c *client) checkInserts() (failures error) {
	copies := map[insert]int{}
	for _, table := range []string{"events", "notes"} {
		rows, err := c.rows("SELECT client, serial FROM %s WHERE client > 0", table)
		for i := 0; i < len(rows) && err == nil; i++ {
			row := insert{table: table}
			_, err = fmt.Sscanf(rows[i], "%d|%d", &row.client, &row.serial)
			if copies[row]++; copies[row] > 1 || c.inserts[row] == refused {
				err = fmt.Errorf("%v should not be there", row)
			}
		}
		failures = errors.Join(failures, err)
	}
	for row, told := range c.inserts {
		if told == committed && copies[row] == 0 {
			failures = errors.Join(failures, fmt.Errorf("%v is lost", row))
		}
	}
	return failures
}

func (c *client) transfer() error {
	_, err := c.rows("BEGIN; UPDATE accounts SET balance = balance - 7 WHERE id = %d; UPDATE accounts SET balance = balance + 7 WHERE id = %d; COMMIT",
		1+c.random.IntN(accounts), 1+c.random.IntN(accounts))
	return err
}

const endless = "SELECT count(*) FROM items a, items b, items c WHERE a.id + b.id + c.id < 0"

// cancel asks until it is heard, since a request that comes before its statement is dropped.
func (c *client) cancel() error {
	ended := make(chan error)
	go func() {
		_, err := c.rows(endless)
		ended <- err
	}()
	for {
		select {
		case err := <-ended:
			if codeOf(err) != "57014" {
				return cmp.Or(err, errors.New("the endless query ended"))
			}
			return c.expect([]string{"1"}, "SELECT 1")
		case <-time.After(time.Duration(c.random.Int64N(int64(60 * time.Millisecond)))):
			if err := c.connection.CancelRequest(c.Context()); err != nil {
				return errors.Join(err, <-ended)
			}
		}
	}
}

// hangUp leaves a write, a cursor and a result behind.
func (c *client) hangUp() error {
	if _, err := c.rows("BEGIN; INSERT INTO notes VALUES (%d, 0); INSERT INTO events (client, serial) VALUES (%[1]d, 0); "+
		"DECLARE c CURSOR FOR SELECT * FROM items JOIN accounts USING (id); FETCH 5 FROM c", c.id); err != nil {
		return err
	}
	c.connection.Exec(c.Context(), "SELECT * FROM items a, items b")
	time.Sleep(time.Duration(c.random.Int64N(int64(30 * time.Millisecond))))
	return errors.Join(c.connection.Conn().Close(), c.reconnect())
}

func (c *client) keepUp() error {
	table := []string{"notes", "accounts"}[c.random.IntN(2)]
	_, err := c.rows("OPTIMIZE %s", table)
	if err == nil {
		_, err = c.rows("VACUUM (OLDER_THAN '3 min') %s", table)
	}
	return err
}
