package ctmc

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ramus-phylo/ramus/seq"
)

// JC69 returns the model of Jukes and Cantor (1969), in which all changes are
// equally likely, on any alphabet. For proteins it is the Poisson model.
func JC69(a *seq.Alphabet) *Model {
	m, err := named("JC69", a, nil, nil)
	if err != nil {
		panic(err) // a is nil
	}
	return m
}

// K80 returns the DNA model of Kimura (1980), which has equal frequencies.
// Transitions (A↔G and C↔T) have kappa ≥ 0 times the rate of transversions.
func K80(kappa float64) (*Model, error) { return kappaOmegaModel("K80", seq.DNA, kappa, 1, nil) }

// F81 returns the model of Felsenstein (1981) on any alphabet: the rate of a
// change is proportional to the frequency of the new state.
func F81(a *seq.Alphabet, freqs []float64) (*Model, error) { return named("F81", a, nil, freqs) }

// HKY85 returns the DNA model of Hasegawa, Kishino and Yano (1985): [K80] with
// the frequencies of A, C, G and T.
func HKY85(kappa float64, freqs []float64) (*Model, error) {
	return kappaOmegaModel("HKY85", seq.DNA, kappa, 1, freqs)
}

// GTR returns the general time-reversible model (Tavaré 1986) on any alphabet.
// It is [New] scaled to a mean rate of 1.
func GTR(a *seq.Alphabet, exchange, freqs []float64) (*Model, error) {
	return named("GTR", a, exchange, freqs)
}

// GY94 returns the codon model of Goldman and Yang (1994), in the form of
// Nielsen and Yang (1998), for an alphabet from [seq.Codons]. One base changes at
// a time, at a rate proportional to the new codon's frequency, times kappa for
// a transition and times omega (dN/dS) if the amino acid changes. Time counts
// substitutions per codon. For the frequencies see [F3x4] and [F1x4].
func GY94(a *seq.Alphabet, kappa, omega float64, freqs []float64) (*Model, error) {
	if err := needCodons("GY94", a); err != nil {
		return nil, err
	}
	return kappaOmegaModel("GY94", a, kappa, omega, freqs)
}

func kappaOmegaModel(name string, a *seq.Alphabet, kappa, omega float64, freqs []float64) (*Model, error) {
	if !inRange(kappa) {
		return nil, fmt.Errorf("ctmc: kappa is %g, want 0 to %g", kappa, maxValue)
	}
	if !inRange(omega) {
		return nil, fmt.Errorf("ctmc: omega is %g, want 0 to %g", omega, maxValue)
	}
	exchange := make([]float64, numPairs(a.Size()))
	for pair, change := range Changes(a) {
		if change&Multiple != 0 {
			continue
		}
		exchange[pair] = 1
		if change&Transition != 0 {
			exchange[pair] *= kappa
		}
		if change&Nonsynonymous != 0 {
			exchange[pair] *= omega
		}
	}
	return named(name, a, exchange, freqs)
}

func named(name string, a *seq.Alphabet, exchange, freqs []float64) (*Model, error) {
	m, err := New(a, exchange, freqs)
	if err != nil {
		return nil, err
	}
	return m.WithName(name).Normalized(), nil
}

var (
	//go:embed matrices/lg.dat
	lgText []byte
	//go:embed matrices/wag.dat
	wagText []byte
	//go:embed matrices/jtt.dat
	jttText []byte

	lg, wag, jtt = published("LG", lgText), published("WAG", wagText), published("JTT", jttText)
)

func published(name string, text []byte) func() *Model {
	return sync.OnceValue(func() *Model {
		m, err := ReadPAML(bytes.NewReader(text))
		if err != nil {
			panic(err)
		}
		return m.WithName(name)
	})
}

// LG returns the protein model of Le and Gascuel (2008).
func LG() *Model { return lg() }

// WAG returns the protein model of Whelan and Goldman (2001).
func WAG() *Model { return wag() }

// JTT returns the protein model of Jones, Taylor and Thornton (1992).
func JTT() *Model { return jtt() }

// ErrUnknownModel is wrapped by the error for a name that is neither a model
// nor a file.
var ErrUnknownModel = errors.New("unknown model")

// Named returns the model that a user means by a name, in any case:
//
//	JC69 (or JC, Poisson), F81, GTR   on any alphabet
//	K80 (K2P), HKY85 (HKY)            on DNA
//	LG, WAG, JTT                      on proteins
//	GY94 (GY)                         on codons
//
// Parameters take typical values: equal frequencies, κ = 2 and ω = 0.5, and GTR
// is HKY85 on DNA, LG on proteins, and otherwise JC69. Any other name is the
// path of a file, which is read by [ReadModel] if it ends in .json and otherwise
// by [ReadPAML].
//
// It is an error if the model is not for the alphabet a. A nil alphabet takes
// the model's own, which is DNA or the standard genetic code if there is a choice.
func Named(name string, a *seq.Alphabet) (*Model, error) {
	m, err := lookup(name, a)
	if err != nil {
		return nil, err
	}
	if a != nil && !a.Equal(m.alphabet) {
		return nil, fmt.Errorf("ctmc: %s is a model for the %s alphabet, not for %s", name, m.alphabet, a)
	}
	return m, nil
}

func lookup(name string, a *seq.Alphabet) (*Model, error) {
	const kappa, omega = 2, 0.5
	general := a
	if a == nil {
		general = seq.DNA
	}
	switch strings.ToUpper(name) {
	case "JC69", "JC":
		return JC69(general), nil
	case "POISSON":
		if a == nil {
			general = seq.Protein
		}
		return JC69(general), nil
	case "F81":
		return F81(general, nil)
	case "K80", "K2P":
		return K80(kappa)
	case "HKY85", "HKY":
		return HKY85(kappa, nil)
	case "GTR":
		switch {
		case general.Equal(seq.DNA):
			return kappaOmegaModel("GTR", seq.DNA, kappa, 1, nil)
		case general.Equal(seq.Protein):
			return LG().WithName("GTR"), nil
		}
		return GTR(general, nil, nil)
	case "GY94", "GY":
		if a == nil {
			a, _ = seq.Codons(1) // the standard code exists
		}
		return GY94(a, kappa, omega, nil)
	case "LG":
		return LG(), nil
	case "WAG":
		return WAG(), nil
	case "JTT":
		return JTT(), nil
	}
	return readFile(name)
}

func readFile(path string) (*Model, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && filepath.Ext(path) == "" {
		return nil, fmt.Errorf("ctmc: %w %q: want JC69, K80, F81, HKY85, GTR, GY94, LG, WAG, JTT, or a .dat or .json file", ErrUnknownModel, path)
	}
	if err != nil {
		return nil, fmt.Errorf("ctmc: %w", err)
	}
	defer func() { _ = f.Close() }() // only read
	if IsModelFile(path) {
		return readModel(f, path)
	}
	m, err := readPAML(f, path)
	if err != nil {
		return nil, err
	}
	return m.WithName(filepath.Base(path)), nil
}
