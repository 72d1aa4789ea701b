package errtext_test

import (
	"errors"
	"fmt"

	"github.com/ramus-phylo/ramus/internal/errtext"
)

func ExampleBare() {
	cause := errors.New("ctmc: a frequency is negative")
	err := fmt.Errorf("tkf: %w", errtext.Bare(cause))
	fmt.Println(err, errors.Is(err, cause))
	fmt.Println(errtext.Bare(errors.New("line 3: no name")))
	// Output:
	// tkf: a frequency is negative true
	// line 3: no name
}
