package em

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/internal/store"
	"github.com/ramus-phylo/ramus/internal/textio"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// CherryCounts is a [CherryTensor] with the record of how it was made, which is
// what lets shards be added safely.
type CherryCounts struct {
	CherryTensor
	Settings CherrySettings // with the defaults filled in
	Families []CountedFamily
	Skipped  []SkippedFamily
	// Round is how many rounds of [FitCherries] came before these counts.
	Round int
}

// CountedFamily records one family that went into a count.
type CountedFamily struct {
	Source string `json:"source"`
	Name   string `json:"name"`
	Digest uint64 `json:"digest"` // of its letters
	Pairs  int    `json:"pairs"`  // 0 if it has no two rows that overlap
	Tree   bool   `json:"tree"`   // whether the pairs came from a tree
}

// SkippedFamily records one family that was left out as bad.
type SkippedFamily struct {
	Source string `json:"source"`
	Name   string `json:"name"` // "" if it could not be read
	Reason string `json:"reason"`
}

// CherryTotals sums up the families of a count.
type CherryTotals struct {
	Pairs     int
	FromTrees int // families
	Unpaired  int // families that gave no pair
	// Lone counts the families that gave one pair and had no tree. They say
	// little of how the rates of their sites vary, and so of their time.
	Lone   int
	Copies int // families with the name and letters of another
}

// Totals sums up c.Families.
func (c *CherryCounts) Totals() CherryTotals {
	var t CherryTotals
	distinct := make(map[familyKey]bool, len(c.Families))
	for _, f := range c.Families {
		distinct[f.key()] = true
		if t.Pairs += f.Pairs; f.Pairs == 0 {
			t.Unpaired++
		}
		if f.Tree {
			t.FromTrees++
		} else if f.Pairs == 1 {
			t.Lone++
		}
	}
	t.Copies = len(c.Families) - len(distinct)
	return t
}

type familyKey struct {
	name   string
	digest uint64
}

func (f CountedFamily) key() familyKey { return familyKey{f.Name, f.Digest} }

// sort makes the record independent of the order of the input.
func (c *CherryCounts) sort() {
	slices.SortFunc(c.Families, func(a, b CountedFamily) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Name, b.Name), cmp.Compare(a.Digest, b.Digest))
	})
	slices.SortFunc(c.Skipped, func(a, b SkippedFamily) int {
		return cmp.Or(strings.Compare(a.Source, b.Source), strings.Compare(a.Reason, b.Reason))
	})
}

// MergeCherryCounts adds up shards, which read gives one at a time by name. Any
// split and order give the counts of a single run. It refuses, by name, a shard
// made with other settings and one that repeats a family of an earlier shard.
func MergeCherryCounts(names []string, read func(name string) (*CherryCounts, error)) (*CherryCounts, error) {
	if len(names) == 0 {
		return nil, errors.New("em: no counts to merge")
	}
	var sum *CherryCounts
	shardOf := map[familyKey]int{}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("em: %s is given twice", name)
		}
		shard, err := read(name)
		if err != nil {
			return nil, err
		}
		if err := shard.Validate(); err != nil {
			return nil, fmt.Errorf("%w in %s", err, name)
		}
		if sum == nil {
			sum = &CherryCounts{CherryTensor: newTensor(shard.Alphabet, shard.Times), Settings: shard.Settings, Round: shard.Round}
		}
		if difference := sum.differenceOf(shard); difference != "" {
			return nil, fmt.Errorf("em: %s was not counted like %s: %s", name, names[0], difference)
		}
		for _, f := range shard.Families {
			if first, ok := shardOf[f.key()]; ok && first != i {
				return nil, fmt.Errorf("em: %s repeats family %q, which %s has already counted", name, f.Name, names[first])
			}
			shardOf[f.key()] = i
		}
		sum.add(shard.CherryTensor)
		sum.Families, sum.Skipped = append(sum.Families, shard.Families...), append(sum.Skipped, shard.Skipped...)
	}
	sum.sort()
	return sum, nil
}

// differenceOf says in words why other cannot be added to c, or returns "".
func (c *CherryCounts) differenceOf(other *CherryCounts) string {
	a, b := other.Settings, c.Settings
	switch {
	case !other.Alphabet.Equal(c.Alphabet):
		return fmt.Sprintf("its alphabet is %s, not %s", other.Alphabet, c.Alphabet)
	case !slices.Equal(other.Times, c.Times):
		return "its time grid differs"
	case a.Seed != b.Seed:
		return fmt.Sprintf("its seed is %d, not %d; count every shard under one seed", a.Seed, b.Seed)
	case a.Rates != b.Rates:
		return fmt.Sprintf("it has %d rate classes, not %d", a.Rates, b.Rates)
	case a.Method != b.Method:
		return fmt.Sprintf("its method is %s, not %s", a.Method, b.Method)
	case a.FitTimes != b.FitTimes:
		return "only one takes its times from the trees"
	case a.DropInserts != b.DropInserts:
		return "only one drops insert columns"
	case a.Model != b.Model && (a.Model == nil || b.Model == nil || !floats.EqualApprox(a.Model.Rates(), b.Model.Rates(), 1e-12)):
		return "its times come from another rate matrix"
	}
	return ""
}

var countsFormat = store.Format{Name: "ramus-cherry-counts", Version: 1, MaxPayload: 256 << 20}

// maxCountValues bounds the memory of a file of empty records. Real ones take
// about 20 bytes a value, and so meet MaxPayload first.
const maxCountValues = 1 << 24

// countsFile is the payload of a count file. The alphabet is the model's too.
type countsFile struct {
	Alphabet    string          `json:"alphabet"`
	Settings    CherrySettings  `json:"settings"`
	Round       int             `json:"round"`
	Times       []float64       `json:"times"`
	Matches     []float64       `json:"matches"`
	Roots       []float64       `json:"roots"`
	Inserts     []float64       `json:"inserts"`
	Deletes     []float64       `json:"deletes"`
	Transitions []float64       `json:"transitions"`
	Skipped     []SkippedFamily `json:"skipped"`
	Families    []CountedFamily `json:"families,omitempty"`
}

// WriteCherryCounts writes a count file: a line with the format's version and a
// checksum, and then the counts and their record as JSON.
func WriteCherryCounts(w io.Writer, c *CherryCounts) error {
	if err := c.Validate(); err != nil {
		return err
	}
	head, err := json.Marshal(countsFile{
		c.Alphabet.Name(), c.Settings, c.Round, c.Times,
		c.Matches, c.Roots, c.Inserts, c.Deletes, flattenTransitions(c.Transitions), c.Skipped, nil,
	})
	if err == nil {
		err = countsFormat.WriteBinary(w, withFamilies(head, c.Families))
	}
	if err != nil {
		return fmt.Errorf("em: %w", err)
	}
	return nil
}

// withFamilies completes a JSON object with a line for each family. Marshaling
// them in one call would hold several copies, and set the peak memory of a count.
func withFamilies(object []byte, families []CountedFamily) []byte {
	const keysAndNumbers = 80
	size := len(object) + keysAndNumbers
	for _, f := range families {
		size += len(f.Source) + len(f.Name) + keysAndNumbers
	}
	text := bytes.NewBuffer(append(make([]byte, 0, size), object[:len(object)-1]...))
	text.WriteString(",\"families\":[\n")
	lines := json.NewEncoder(text)
	for i := range families {
		if i > 0 {
			text.WriteByte(',')
		}
		_ = lines.Encode(&families[i]) // strings and integers cannot fail
	}
	text.WriteString("]}\n")
	return text.Bytes()
}

// ReadCherryCounts reads a count file, gzipped or not. It refuses one that is
// cut, damaged or over 256 MiB, which is the record of about two million families.
func ReadCherryCounts(r io.Reader) (*CherryCounts, error) {
	var file countsFile
	payload, err := countsFormat.ReadBinary(textio.NewReader(r))
	if err == nil && bytes.Count(payload, []byte{','}) > maxCountValues {
		err = fmt.Errorf("the count file is too large: it holds over %d values", maxCountValues)
	}
	if err == nil {
		err = json.Unmarshal(payload, &file)
	}
	if err != nil {
		return nil, fmt.Errorf("em: %w", errtext.Bare(err))
	}
	a, err := seq.ParseAlphabet(file.Alphabet)
	if err != nil {
		return nil, err
	}
	if err := checkSubstCounts("transition counts", file.Transitions, len(file.Times)*transitionCells); err != nil {
		return nil, err
	}
	c := &CherryCounts{
		CherryTensor: CherryTensor{a, file.Times, file.Matches, file.Roots, file.Inserts, file.Deletes, make([]tkf.Transitions, len(file.Times))},
		Families:     file.Families, Skipped: file.Skipped, Round: file.Round,
	}
	c.setTransitions(file.Transitions)
	if c.Settings, err = file.Settings.resolve(a); err != nil {
		return nil, err
	}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return c, nil
}

// isCountFile reports whether r begins as a count file does, whole or not.
func isCountFile(r io.Reader) bool {
	magic := []byte("ramus " + countsFormat.Name)
	head := make([]byte, len(magic))
	n, _ := io.ReadFull(textio.NewReader(r), head) // the real read reports any error
	return n > 0 && bytes.HasPrefix(magic, head[:n])
}
