"""FastChat's, Arena-Hard's and Chatbot Arena's files, in and out."""
