package geneflow

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// Control holds the settings of aphid's control file.
type Control struct {
	Filters Filters
	Options Options
	Notes   []string // about settings that do not suit the model
}

// DefaultControl returns the settings of an empty control file. Under [Aphid]
// they have aphid's limits on lengths; under [Integrated] they have none.
func DefaultControl(model Model) Control {
	c := Control{Options: Options{Model: model}}
	if model == Aphid {
		c.Filters = Filters{MaxBranch: 200, MaxRate: 10, MaxClockRatio: 2}
	}
	return c
}

// ReadControl reads aphid's control file, of lines "name = value", on top of the
// model's defaults. docs/geneflow.md lists the names. An unknown one is an error.
func ReadControl(r io.Reader, model Model) (Control, error) {
	c := controlFile{Control: DefaultControl(model)}
	lines := newLines(r, maxSettings)
	var seen, unused []string
	for lines.Next() {
		line, _, _ := strings.Cut(string(lines.Bytes()), "#")
		words := splitWords(line)
		if len(words) == 0 {
			continue
		}
		name := strings.ToLower(words[0])
		if slices.Contains(seen, name) {
			return Control{}, lines.Errorf("", "option %s is set twice", textio.Quote(words[0]))
		}
		seen = append(seen, name)
		if err := c.set(name, words[1:]); err != nil {
			return Control{}, lines.Errorf("", "option %s: %w", textio.Quote(words[0]), err)
		}
		if only, special := onlyFor[name]; special && only != model {
			unused = append(unused, words[0])
		}
	}
	if err := lines.Err(); err != nil {
		return Control{}, err
	}
	if err := c.finish(); err != nil {
		return Control{}, lines.ErrorfAt(0, "", "%w", err)
	}
	if unused != nil {
		c.Notes = append(c.Notes, fmt.Sprintf("The %v model does not use %s.", model, strings.Join(unused, ", ")))
	}
	if f := c.Filters; model == Integrated && max(f.MaxBranch, f.MaxRate, f.MaxClockRatio) > 0 {
		c.Notes = append(c.Notes, "max_bl, max_alphai and max_clock_ratio choose loci by their lengths, which biases the integrated model's times and theta.")
	}
	return c.Control, nil
}

var (
	onlyFor = map[string]Model{
		"nb_gf_times": Aphid, "gf_time_coeff": Aphid, "fit_gf_times": Aphid, "max_gf": Aphid, "max_g": Integrated,
	}
	heldBy = map[string]Quantity{
		"fixed_tau1": Tau1, "fixed_tau2": Tau2, "fixed_theta": Theta,
		"fixed_pab": PAB, "fixed_pac": PAC, "fixed_pbc": PBC, "fixed_panc": POld,
	}
	// Undocumented options of the C program: those of its own optimizer, which
	// mean nothing here, and variants of its model, with their defaults.
	ignored     = []string{"max_iterations", "max_backward_moves", "convergence", "posterior_threshold"}
	defaultOnly = map[string]float64{"nb_ils_times": 1, "strict_no_event": 0, "triplet_clock_thresh": 0}
)

type controlFile struct {
	Control
	numTimes float64 // 0 if not given
}

func (c *controlFile) set(name string, words []string) error {
	if slices.Contains(ignored, name) {
		return nil
	}
	if name == "gf_time_coeff" {
		var err error
		c.Options.Times, err = parseNumbers(words)
		return err
	}
	assign := c.setter(name)
	if assign == nil {
		return errors.New("unknown option")
	}
	values, err := parseNumbers(words)
	if err != nil {
		return err
	}
	if len(values) > 1 {
		return fmt.Errorf("it takes one number, written with a decimal point, but has %d", len(values))
	}
	return assign(values[0])
}

func parseNumbers(words []string) ([]float64, error) {
	if len(words) == 0 {
		return nil, errors.New("it has no value")
	}
	values := make([]float64, len(words))
	for i, word := range words {
		var err error
		if values[i], err = strconv.ParseFloat(word, 64); err != nil || math.IsNaN(values[i]) {
			return nil, fmt.Errorf("%s is not a number", textio.Quote(word))
		}
	}
	return values, nil
}

// setter returns what takes the value of an option, or nil for an unknown name.
func (c *controlFile) setter(name string) func(float64) error {
	flag := func(dst *bool, when float64) func(float64) error {
		return func(v float64) error {
			if v != 0 && v != 1 {
				return fmt.Errorf("it is 0 or 1, not %g", v)
			}
			*dst = *dst || v == when
			return nil
		}
	}
	above := func(dst *float64, bound float64) func(float64) error {
		return func(v float64) error {
			if *dst = v; v <= bound {
				return fmt.Errorf("it must be above %g, not %g", bound, v)
			}
			return nil
		}
	}
	if q, ok := heldBy[name]; ok {
		return func(v float64) error {
			if v == -1 {
				return nil
			}
			if c.Options.Hold == nil {
				c.Options.Hold = map[Quantity]float64{}
			}
			c.Options.Hold[q] = v
			return nil
		}
	}
	if want, ok := defaultOnly[name]; ok {
		return func(v float64) error {
			if v != want {
				return fmt.Errorf("only its default, %g, is supported", want)
			}
			return nil
		}
	}
	return map[string]func(float64) error{
		"require_triplet_other_monophyly": flag(&c.Filters.KeepOtherParaphyly, 0),
		"require_outgroup_monophyly":      flag(&c.Filters.KeepOutgroupParaphyly, 0),

		"max_bl":          above(&c.Filters.MaxBranch, 0),
		"max_alphai":      above(&c.Filters.MaxRate, 1),
		"max_clock_ratio": above(&c.Filters.MaxClockRatio, 1),
		"min_d": func(v float64) error {
			if v < 0 {
				return fmt.Errorf("it must not be negative, but is %g", v)
			}
			c.Filters.MinInternal = cmp.Or(v, -1) // there, 0 means the default
			return nil
		},
		"nb_gf_times":  above(&c.numTimes, 0),
		"fit_gf_times": flag(&c.Options.FitTimes, 1),
		"max_gf":       above(&c.Options.MaxFlow, 0),
		"max_g":        above(&c.Options.MaxTime, 0),
		"ci_param":     flag(&c.Options.Intervals, 1),
		"ci_ils_gf":    flag(&c.Options.Intervals, 1),
		"verbose":      flag(new(bool), 0), // callers may write either form
	}[name]
}

// finish checks the settings against each other.
func (c *controlFile) finish() error {
	if c.numTimes == 1 && c.Options.Times == nil {
		c.Options.Times = []float64{1}
	}
	opt, err := c.Options.withDefaults()
	if c.numTimes != 0 && c.numTimes != float64(len(opt.Times)) {
		return fmt.Errorf("nb_GF_times is %g, but GF_time_coeff is %v", c.numTimes, opt.Times)
	}
	return err
}
