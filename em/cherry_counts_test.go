package em

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/seq"
)

func mergeTexts(shards map[string]string, names ...string) (*CherryCounts, error) {
	files := FamilyFiles{Files: names, Open: func(name string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(shards[name])), nil
	}}
	return files.Counts()
}

func TestShardsInAnySplitAndOrderGiveOneCountFile(t *testing.T) {
	families, shape := evolveFamilies(24)
	families[3].Tree = shape
	rng := rand.New(rand.NewPCG(1, 1))
	for _, method := range cherryMethods {
		opt := CountOptions{CherrySettings: CherrySettings{Seed: 7, Method: method}, Alphabet: seq.DNA, Threads: 1}
		want := countText(certain(CountCherries(t.Context(), streamOf(families...), opt)))
		for _, size := range []int{5, 13} {
			rng.Shuffle(len(families), func(i, j int) { families[i], families[j] = families[j], families[i] })
			shards, names := map[string]string{}, []string(nil)
			for part := range slices.Chunk(families, size) {
				opt.Threads, names = 1+rng.IntN(4), append(names, part[0].Name)
				shards[part[0].Name] = countText(certain(CountCherries(t.Context(), streamOf(part...), opt)))
			}
			if countText(certain(mergeTexts(shards, names...))) != want {
				t.Errorf("%s: shards of %d differ from one run", method, size)
			}
		}
	}
}

func TestMergeRefusesShardsByName(t *testing.T) {
	families, _ := evolveFamilies(3)
	count := func(s CherrySettings, from, to int) string { return countText(countDNA(t, s, families[from:to]...)) }
	first, second := count(CherrySettings{}, 0, 2), count(CherrySettings{}, 2, 3)
	protein := certain(CountCherries(t.Context(), streamOf(), CountOptions{Alphabet: seq.Protein}))
	for phrase, text := range map[string]string{
		"seed is 2":           count(CherrySettings{Seed: 2}, 2, 3),
		"2 rate classes":      count(CherrySettings{Rates: 2}, 2, 3),
		"method is ancestors": count(CherrySettings{Method: Ancestors}, 2, 3),
		"times from":          count(CherrySettings{FitTimes: true}, 2, 3),
		"insert columns":      count(CherrySettings{DropInserts: true}, 2, 3),
		"another rate matrix": count(CherrySettings{Model: ctmc.JC69(seq.DNA)}, 2, 3),
		"alphabet is protein": countText(protein),
		`family "family0"`:    first,
		`family "family1"`:    count(CherrySettings{}, 1, 3),
		"cut short":           second[:len(second)-1],
		"checksum":            strings.Replace(second, "0,0,0", "0,1,0", 1),
		"more data follow":    second + second,
		"version":             strings.Replace(second, "version 1", "version 2", 1),
		"too large":           "ramus ramus-cherry-counts version 1 bytes 999999999999 crc32 00000000\n",
		"wrong kind":          ">a\nACGT\n",
	} {
		_, err := mergeTexts(map[string]string{"one.counts": first, "two.counts": text}, "one.counts", "two.counts")
		wantMention(t, err, "two.counts", phrase)
	}
	_, err := mergeTexts(map[string]string{"one.counts": first}, "one.counts", "one.counts")
	wantMention(t, err, "one.counts is given twice")
}

// The sample holds the pair ACGTACGT-A and ACGTACCTTA, under seed 3. Four of its
// matches are too slow for the grid.
func storedCounts() []byte { return certain(os.ReadFile("testdata/cherries-v1.counts.gz")) }

func TestStoredCountsStillOpen(t *testing.T) {
	c := certain(ReadCherryCounts(bytes.NewReader(storedCounts())))
	if c.Alphabet != seq.DNA || c.Settings.Seed != 3 || c.Totals().Pairs != 1 || floats.Sum(c.Matches) != 5 || floats.Sum(c.Inserts) != 0.5 {
		t.Errorf("got %+v and %+v", c.Settings, c.Families)
	}
	for cut := 0; cut < len(storedCounts()); cut += 97 {
		if _, err := ReadCherryCounts(bytes.NewReader(storedCounts()[:cut])); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d bytes gave %v", cut, err)
		}
	}
}

func TestAFileOfEmptyRecordsIsRefusedUnparsed(t *testing.T) {
	var file bytes.Buffer
	_, err := ReadCherryCounts(certain(&file, countsFormat.WriteBinary(&file, bytes.Repeat([]byte{','}, maxCountValues+1))))
	wantMention(t, err, "too large")
}

// The payload gets a right checksum, so that the search reaches what lies behind it.
func FuzzReadCherryCounts(f *testing.F) {
	f.Add(certain(countsFormat.ReadBinary(certain(gzip.NewReader(bytes.NewReader(storedCounts()))))))
	const small = `{"alphabet":"binary","times":[0.5],"matches":[9,1,1,5],"roots":[0,0],"inserts":[1,0],"deletes":[1,0],` +
		`"transitions":[0,1,0,0,0,0,13,1,1,1,0,1,0,0,0,0,1,0,0,0,0,0,0,0,0],"families":[{"name":"a"}]}`
	for _, change := range [][2]string{{"", ""}, {"0.5", "1e308"}, {"0.5", "1e-320"}, {"9,1,1", "1e308,1e308,1e308"}, {"13,1", "1e308,1e308"}} {
		f.Add([]byte(strings.Replace(small, change[0], change[1], 1)))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		var file bytes.Buffer
		c, err := ReadCherryCounts(certain(&file, countsFormat.WriteBinary(&file, payload)))
		if err != nil {
			return
		}
		if again := certain(ReadCherryCounts(strings.NewReader(countText(c)))); !slices.Equal(again.Matches, c.Matches) {
			t.Error("the counts changed on the way through a file")
		}
		fit, err := FitCherryCounts(t.Context(), c, CherryOptions{Fit: MaraschinoOptions{Options: Options{MaxIter: 3}}})
		if err == nil && math.IsNaN(fit.LogLikelihood) {
			t.Error("the log-likelihood is NaN")
		}
	})
}
