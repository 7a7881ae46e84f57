from .readers.study_files import load_study as load_study
from .results.reading import open_results as open_results
