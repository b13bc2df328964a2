"""The list of learners. Each file holds one public class, and the file's name is that learner's."""
