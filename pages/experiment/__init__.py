"""An experiment in which people classify pictures, as a static jsPsych page."""
