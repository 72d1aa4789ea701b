package em

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

func pickFrom(t *testing.T, opt PickOptions, families ...seq.Family) (Picked, error) {
	t.Helper()
	return PickPairs(t.Context(), func(yield func(seq.Family, error) bool) {
		for _, f := range families {
			if !yield(f, nil) {
				return
			}
		}
	}, opt)
}

// twins returns a shuffled family in which each sequence has one close relative,
// of the same name.
func twins(n int) seq.Family {
	rng, f := rand.New(rand.NewPCG(1, 1)), seq.Family{Name: "twins"}
	for k := range n {
		letters := make([]byte, 60)
		for i := range letters {
			letters[i] = "ARNDCQEGHILKMFPSTWYV"[rng.IntN(20)]
		}
		name := fmt.Sprint(k)
		f.Rows = append(f.Rows, seq.Sequence{Name: name, Letters: string(letters)},
			seq.Sequence{Name: name, Letters: string(letters[:20]) + "-W--" + string(letters[24:])})
	}
	rng.Shuffle(len(f.Rows), func(i, j int) { f.Rows[i], f.Rows[j] = f.Rows[j], f.Rows[i] })
	return f
}

func TestPickPairsFindsRelatives(t *testing.T) {
	for _, c := range []struct{ maxPairs, want int }{{0, 100}, {7, 7}, {1000, 150}} {
		picked, err := pickFrom(t, PickOptions{MaxPairs: c.maxPairs}, twins(150))
		if err != nil || len(picked.Pairs) != c.want {
			t.Fatalf("cap %d: got %d pairs, %v", c.maxPairs, len(picked.Pairs), err)
		}
		seen := map[string]bool{}
		for _, p := range picked.Pairs {
			if p.XName != p.YName || seen[p.XName] || len(p.X)+len(p.Y) != 117 {
				t.Errorf("paired %s and %s", p.XName, p.YName)
			}
			seen[p.XName] = true
		}
	}
	if picked, _ := pickFrom(t, PickOptions{MaxPairs: 1000}, twins(600)); len(picked.Pairs) != 600 {
		t.Errorf("1,200 sequences gave %d pairs", len(picked.Pairs))
	}
}

func TestPickPairsGuessesOneAlphabet(t *testing.T) {
	likeDNA := seq.Family{Name: "short", Rows: []seq.Sequence{{Name: "a", Letters: "ACGX"}, {Name: "b", Letters: "AC"}}}
	alone := seq.Family{Name: "alone", Rows: likeDNA.Rows[:1]}
	picked, err := pickFrom(t, PickOptions{}, likeDNA, alone, twins(2))
	if err != nil || picked.Alphabet != seq.Protein || picked.Families != 2 || !slices.Equal(picked.Skipped, []string{"alone"}) {
		t.Fatalf("got %+v, %v", picked, err)
	}
	if got := seq.Protein.Decode(picked.Pairs[0].X); got != "ACGX" {
		t.Errorf("the first sequence became %s", got)
	}
}

func TestPickPairsRefusesToReadDNAAsProtein(t *testing.T) {
	gene := strings.Repeat("acgtt", 8)
	dna := seq.Family{Name: "gene", Rows: []seq.Sequence{{Name: "a", Letters: gene}, {Name: "b", Letters: gene}}}
	typo := seq.Family{Name: "typo", Rows: []seq.Sequence{{Name: "a", Letters: gene}, {Name: "b", Letters: gene + "e"}}}
	for want, families := range map[string][]seq.Family{
		`"gene" looks like DNA, but family "twins"`: {twins(2), dna},
		`"gene" looks like DNA, but family "typo"`:  {dna, typo},
		`"typo" looks like DNA, but family "typo"`:  {typo},
	} {
		if _, err := pickFrom(t, PickOptions{}, families...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %s", err, want)
		}
		if _, err := pickFrom(t, PickOptions{Alphabet: seq.Protein}, families...); err != nil {
			t.Errorf("with the alphabet named: %v", err)
		}
	}
}

func TestPickPairsErrors(t *testing.T) {
	family := func(letters ...string) seq.Family {
		f := seq.Family{Name: "f"}
		for k, s := range letters {
			f.Rows = append(f.Rows, seq.Sequence{Name: fmt.Sprint("s", k), Letters: s})
		}
		return f
	}
	for want, f := range map[string]seq.Family{
		`no family has two sequences`:                   family("ACGT"),
		`family "f": pair "s0" and "s1": lengths 50001`: family(strings.Repeat("A", tkf.MaxLength+1), "A"),
		`"s2"`: family("ACGT", "ACGT", "AC#T"),
	} {
		if _, err := pickFrom(t, PickOptions{}, f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %s", err, want)
		}
	}
}
